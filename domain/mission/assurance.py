"""What a mission's last verdict rests on. `rules/assurance.py` works it out."""

from missionlog.domain.shared.fields import Value


class Assurance(Value):
    """Each entry is a sentence for people. Unmet criteria are in none of the lists."""

    proved: tuple[str, ...] = ()
    judged: tuple[str, ...] = ()
    not_looked_at: tuple[str, ...] = ()
