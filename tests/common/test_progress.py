from benchrefresh.common.progress import TimeLeft


def estimates(total, arrivals):
    left = TimeLeft(total, clock=iter(arrivals).__next__)
    shown = []
    for _ in arrivals:
        left.advance(1)
        shown.append(str(left))
    return shown


def test_the_time_left_ignores_loading_and_waits_for_a_second_batch():
    shown = estimates(160, [45 + 10 * batch + row / 1000 for batch in range(3) for row in range(16)])
    assert set(shown[:16]) == {""}
    assert (shown[31], shown[47]) == ("0:01:20 left", "0:01:10 left")


def test_a_steady_stream_gives_its_own_pace():
    assert estimates(1000, [600 + n / 4 for n in range(200)])[-1] == "0:03:20 left"
