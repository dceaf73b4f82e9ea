"""Keeps recent sentences' states, so that entity recognition and pair encoding share one pass."""

from collections import OrderedDict
from collections.abc import Sequence
from threading import Lock
from weakref import WeakKeyDictionary

from relkeep.fewshot.span_pair.encoder import SentenceStates, SpanPairEncoder

MAX_CACHED_TOKENS = 12_000  # more than one chunk of text; a token takes about 40 kB

Tokens = tuple[int, ...]


class SentenceCache:
    """A least-recently-used cache, bounded by its number of tokens."""

    def __init__(self) -> None:
        self._states: OrderedDict[Tokens, SentenceStates] = OrderedDict()
        self._token_count = 0
        self._lock = Lock()

    def encode(self, encoder: SpanPairEncoder, sentences: Sequence[Tokens]) -> SentenceStates:
        with self._lock:
            if misses := [
                tokens for tokens in dict.fromkeys(sentences) if tokens not in self._states
            ]:
                self._states.update(
                    zip(misses, encoder.encode_sentences(misses).split(), strict=True)
                )
                self._token_count += sum(map(len, misses))
            states = SentenceStates.concat([self._states[tokens] for tokens in sentences])
            for tokens in sentences:
                self._states.move_to_end(tokens)
            while self._token_count > MAX_CACHED_TOKENS:
                self._token_count -= len(self._states.popitem(last=False)[0])
        return states


_caches = WeakKeyDictionary[SpanPairEncoder, SentenceCache]()


def get_sentence_states(encoder: SpanPairEncoder, sentences: Sequence[Tokens]) -> SentenceStates:
    return _caches.setdefault(encoder, SentenceCache()).encode(encoder, sentences)
