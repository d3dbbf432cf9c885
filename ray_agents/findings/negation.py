"""Words and endings that negate. A false friend, such as Portuguese "no", only keeps statements apart."""

import re

_WORDS = """
not no never none nobody nothing nowhere neither nor non cannot without
nicht nichts nie niemals niemand kein keine keinen keinem keiner keines weder ohne
pas jamais aucun aucune rien sans ni nunca jamás nadie nada ningún ninguna ninguno tampoco sin
não nem nenhum nenhuma ninguém sem nessun nessuno nessuna niente senza né
niet geen nooit zonder inte ej ikke ingen inga aldrig aldri utan uden uten ei eivät ilman
bez nigdy nikdy není nejsou nu fără nincs nélkül değil değildir yok yoktur asla
не нет ни никогда без ні немає няма δεν όχι μη μην χωρίς
لا لم لن ليس ليست غير دون بدون ولا ولم ولن نیست לא אין ללא
नहीं न बिना tidak bukan belum tanpa không chưa chẳng
"""
WORDS = frozenset(_WORDS.casefold().split())
TOKENS = WORDS | {"t", *"不没沒未"}  # that can be taken out to leave the opposite. "t" ends "isn't"

# Where negation is part of a word: English, Chinese, Japanese, Korean, Thai and Turkish.
_INSIDE = re.compile(
    r"n't\b|[不没沒未无無非]|な[いく]|なかっ|ません|せず|れず|[않없못]|아니|\b안 |ไม่"
    r"|\Bm(?:adı|edi|amış|emiş|ayacak|eyecek|[ıiuü]yor|amakta|emekte|[ae]z\b)"
)
_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "des", "non", "on", "ne", "nie", "не")


def count_negations(text: str, words: list[str]) -> int:
    return sum(word in WORDS for word in words) + len(_INSIDE.findall(text.lower()))


def negates_a_word(words: set[str], others: set[str]) -> bool:
    """Whether one of `words` is one of `others` with a negating prefix, as "unsafe" is."""
    bare = {word.removeprefix(prefix) for word in words - others for prefix in _PREFIXES}
    return any(len(word) > 2 for word in bare & (others - words))
