def prepare(name: str) -> None:
    raise NotImplementedError
