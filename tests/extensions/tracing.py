import sample
from checks import assert_equal, run_repeatedly

CALL, LINE, RETURN = 0, 2, 3


def double_number(number):
    result = 2 * number
    return result


def check_events(index):
    events, first_line = [], double_number.__code__.co_firstlineno
    sample.trace_events(events)
    double_number(index)
    sample.trace_events(None)
    double_number(index)
    offsets = [(event, line - first_line) for event, line in events if line - first_line <= 2]
    assert_equal(offsets, [(CALL, 0), (LINE, 1), (LINE, 2), (RETURN, 2)])


run_repeatedly(check_events)
