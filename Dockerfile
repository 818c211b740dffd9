# One image for the service and both kinds of worker. PyPI's torch brings its own CUDA libraries.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git \
    && rm -rf /var/lib/apt/lists/*

# First and alone, so that a change to gradmend does not fetch several GB again.
RUN pip install --no-cache-dir torch torchvision

COPY pyproject.toml README.md /src/
COPY rewriter /src/rewriter
COPY worker /src/worker
COPY service /src/service
# Whatever else your users' scripts import, such as "scipy pandas opencv-python-headless".
ARG EXTRA_PACKAGES=""
RUN pip install --no-cache-dir "/src[vision]" $EXTRA_PACKAGES && rm -rf /src

RUN useradd --uid 10001 --create-home gradmend
USER 10001
WORKDIR /home/gradmend
EXPOSE 8000
CMD ["gradmend", "serve", "--host", "0.0.0.0"]
