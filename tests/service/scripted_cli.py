"""The `gradmend` command, with the scripted engine in place of the real one."""

from service import startup
from service.cli.main import app
from tests.service.scripted_engine import scripted_engine


def main(arguments=None):
    startup.mend = scripted_engine
    app(arguments)


if __name__ == "__main__":
    main()
