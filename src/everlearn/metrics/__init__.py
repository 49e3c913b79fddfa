"""Pure functions from predictions to scores, all from 0 to 100."""
