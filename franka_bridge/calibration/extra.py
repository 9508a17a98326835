"""The camera libraries are an extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from foresight_isaac.core.errors import InputError

SYSTEM_LIBRARIES = "libegl1 libgles2 libgl1 libglib2.0-0 libusb-1.0-0"


@contextmanager
def camera_imports() -> Iterator[None]:
    """Turn a failed import in the block into the command that mends it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{error.name} is missing: install the `cameras` extra, with pip install '.[cameras]'"
        ) from None
    except ImportError as error:
        raise InputError(f"{error}; try: sudo apt-get install {SYSTEM_LIBRARIES}") from None
