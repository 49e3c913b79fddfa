"""The command as a whole process."""

import gc
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def run() -> None:
    # Imports and readers make many objects and few cycles, so looking for garbage is mostly waste.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from everlearn.cli import main

    try:
        main()
    finally:
        # PyTorch may load Triton, which reports every object that is left at exit as a leak.
        if "torch" not in sys.modules:
            gc.freeze()  # Spares the last collection, which is a tenth of a short command.


if __name__ == "__main__":
    run()
