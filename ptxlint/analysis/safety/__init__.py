"""Faults that give a wrong result, a hang or a crash. Each rests on a fact or a witness, never on an estimate."""
