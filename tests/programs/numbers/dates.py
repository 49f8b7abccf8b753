"""Dates, times and durations support calendar arithmetic, and round-trip through strings and pickles."""

import pickle
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo


def print_result(operation, *args):
    try:
        print(repr(operation(*args)))
    except (ArithmeticError, TypeError, ValueError, LookupError) as error:
        print(f"{type(error).__name__}: {error}")


class DaylightSavingZone(tzinfo):
    def utcoffset(self, instant):
        return timedelta(hours=1) + self.dst(instant)

    def dst(self, instant):
        return timedelta(hours=4 <= instant.month <= 9)


for ordinal in range(1, date.max.toordinal(), 9973):
    day = date.fromordinal(ordinal)
    assert day.toordinal() == ordinal
    assert date.fromisocalendar(*day.isocalendar()) == date.fromisoformat(str(day)) == day
instant = datetime(2024, 2, 29, 23, 30, 0, 5, timezone(timedelta(hours=-5, minutes=-30)))
print(
    instant,
    instant + timedelta(365),
    instant.astimezone(DaylightSavingZone()),
    instant.timestamp(),
    f"{instant:%a %j %f %:z %Z}",
)
assert (
    instant == instant.astimezone(UTC) and hash(instant) == hash(instant.astimezone(UTC)) and instant != instant.date()
)
print(datetime(2024, 7, 1, tzinfo=UTC).astimezone(DaylightSavingZone()), datetime.fromtimestamp(-1.0000005, UTC))
print(timedelta(hours=-1.5), repr(timedelta(microseconds=2.5)), timedelta(1) / 7, divmod(timedelta(1), timedelta(0, 7)))
for value in (instant, instant.date(), instant.timetz().replace(fold=1), timedelta.max, UTC):
    print(repr(pickle.loads(pickle.dumps(value))))
for text in ("2021-W01-1T24:00Z", "20210104 0102", "2021-01-04T01:02:03,25+0130", "2021-02-30", "2021-1-4"):
    print_result(datetime.fromisoformat, text)
print_result(instant.__lt__, datetime.min)
print_result(date.max.__add__, timedelta(1))
print_result(time, 24)
