"""The command as a whole process."""

import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def run() -> None:
    # Imports and readers make many objects and few cycles, so looking for garbage is mostly waste.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from everlearn.cli import main

    try:
        main()
    finally:
        gc.freeze()  # Spares the last collection, which is a tenth of a short command.


if __name__ == "__main__":
    run()
