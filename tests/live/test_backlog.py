from collectors.watch.backlog import BATCH, Backlog, Pace


def test_batch_that_is_put_back_makes_the_rest_of_its_pace_wait():
    backlog = Backlog(lambda name: BATCH)
    for name in ("first", "second"):
        backlog.add_whole(name, Pace.BATCHED, delay=0)
    batches = backlog.batches()
    pace, failed = next(batches)
    backlog.put_back(failed, pace, 3600)
    backlog.add_whole("edited", Pace.PROMPT, delay=0.05)

    assert (list(failed), list(next(batches)[1])) == (["first"], ["edited"])
