"""The `gradmend` command, with the scripted engine in place of the real one."""

from contextlib import nullcontext

from service import startup
from service.cli.main import app
from tests.service.scripted_engine import scripted_engine


def main(arguments=None):
    startup.warm_engine = lambda *_: nullcontext(scripted_engine)
    app(arguments)


if __name__ == "__main__":
    main()
