"""Closed classes of English words."""


def _split_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


DETERMINERS = _split_words("a an the this these those his her its their")
PRONOUNS = _split_words("i me my we us our you your he him his she her it its they them their")
PREPOSITIONS = _split_words(
    "about after against along among as at before between by during for from in into near of on "
    "over since through to under until upon with within"
)
CONJUNCTIONS = _split_words(
    "and or but that which who whom whose where when while although though because however"
)
AUXILIARIES = _split_words("is are was were be been being has have had do does did 's")
NON_FACTUAL_WORDS = _split_words(
    "not n't never no nor neither cannot may might could would should must can will if whether"
)
FUNCTION_WORDS = DETERMINERS | PRONOUNS | PREPOSITIONS | CONJUNCTIONS | AUXILIARIES
