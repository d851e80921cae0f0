from tests.docs.reference import REFERENCE, generate


def test_the_reference_is_up_to_date():
    assert REFERENCE.read_text() == generate(), "Run `make docs`, and commit docs/reference.md."
