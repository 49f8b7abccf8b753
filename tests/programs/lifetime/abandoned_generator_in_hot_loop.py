"""Each iteration of a hot loop finds the lock that the previous one's abandoned generator held released."""

import threading

lock = threading.Lock()


def generate_numbers():
    with lock:
        yield from range(3)


def get_first_number():
    for number in generate_numbers():
        return number + 1


print(sum(get_first_number() for _ in range(3)))
total = 0
for _ in range(3000):
    total += get_first_number()
print(total)
