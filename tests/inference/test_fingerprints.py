import io

import numpy as np
from PIL import Image

from cxr_jax.data.sources.phantom import make_phantom
from cxr_jax.data.store import THUMBNAIL_SHAPE, picture_hash
from cxr_jax.inference.fingerprints import Fingerprints
from cxr_jax.preprocess.resizing import resize

FILMS = [make_phantom("focal", 0, number // 2, number % 2).image for number in range(30)]


def described(films):
    thumbnails = np.array([resize(film, THUMBNAIL_SHAPE) for film in films])
    return [picture_hash(film) for film in films], thumbnails


def saved_again(film):
    stream = io.BytesIO()
    Image.fromarray(film).resize((200, 200)).save(stream, "JPEG", quality=90)
    return np.asarray(Image.open(stream))


def test_copies_match_and_a_patients_other_films_do_not():
    stored = Fingerprints.of(*described(FILMS[::2])).to_json()
    for films in (FILMS, [saved_again(film) for film in FILMS]):
        assert (
            Fingerprints.from_json(stored).match(*described(films)).tolist() == [True, False] * 15
        )


def test_a_union_keeps_no_order():
    first, second = Fingerprints.of(*described(FILMS[:20])), Fingerprints.of(*described(FILMS[10:]))
    assert (first | second).to_json() == Fingerprints.of(*described(FILMS[::-1])).to_json()
    assert not (first | Fingerprints.none(complete=False)).complete


def test_stored_fingerprints_keep_their_meaning():
    picture = np.arange(48 * 48).reshape(1, 48, 48) ** 2 % 251
    sketch = (
        "9SE0kveDDOhKHAnAD6AQSYgNF0js8qG8PhR28g21AKQc6Uodk5RVqW/nIFZnSldw76aOLBhG7Wz+07zyuZIL0w=="
    )
    stored = {
        "hashes": "yWRaxjYQLqo=",
        "sketches": sketch,
        "complete": True,
    }
    pinned = Fingerprints.from_json(stored)
    assert pinned.match(["picture", "other"], np.zeros((2, 48, 48))).tolist() == [True, False]
    assert pinned.match(["other"], picture).all()
