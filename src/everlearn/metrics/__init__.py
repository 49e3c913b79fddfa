"""Pure functions from predictions to scores, all from 0 to 100."""

SCORE_NAMES = {
    "accuracy": "accuracy",
    "refused": "out-of-scope refused",
    "slot_f1": "slot F1",
    "bleu": "BLEU",
    "entity_f1": "entity F1",
    "entity_f1_micro": "micro entity F1",
}
