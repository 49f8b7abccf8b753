"""Setup code that several groups share. `sample` replaces `items` where one iteration is slow on any Python."""

NUMBERS = """
items = [i * 7919 % n for i in range(n)]; sample = items[:n // 20 + 1]; floats = [i / 7 for i in items]
"""
TEXT = NUMBERS + """
words = [f'w{i}' for i in items]; text = ' '.join(words); lines = '\\n'.join(words); data = text.encode()
"""
RECORDS = TEXT + """
records = [{'id': i, 'name': f'w{i}', 'score': i / 7, 'tags': ['a', None, True]} for i in sample]
"""
