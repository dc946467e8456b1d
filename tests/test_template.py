"""The template engine gives the text that jinja2 gives, and a sentence with template and line where it cannot."""

import copy
import json
import math
import random
import re
import struct
import warnings

import jinja2
import pytest

GLOBALS = {
    "n": 7,
    "half": 0.5,
    "yes": True,
    "nothing": None,
    "word": "Flash",
    "accents": "né 語🙂",
    "dims": [4, 1, 8],
    "pairs": [["a", 1], ["b", 2]],
    "q": {"dtype": "f16", "strides": [64, 1], "values": 3},
}

LIBRARY = {
    "parts": """\
{% import "inner" as inner %}
{% from "inner" import twice %}
{% set width = n * 2 %}
{% set _secret = 1 %}
{% macro load(name, at=0) %}{{ name }}[{{ twice(at) }}]{{ _secret }}{% endmacro %}
{% macro peek() %}{{ local is defined }} {{ n }} {{ late }}{% endmacro %}
{% macro each(count) %}
{% for i in range(count) %}
{{ caller(i) -}}
{% endfor %}
{% endmacro %}
{% macro include_show(local) %}{% include "show" %}{% endmacro %}
{% macro broken() %}
{{ 1 // 0 }}
{% endmacro %}
{% set late = "late" %}
text that importing drops
""",
    "inner": "{% macro twice(x) %}{{ 2 * x }}{% endmacro %}",
    "show": "<{{ local | default('-') }} {{ n }}{% set n = 0 %}>\n",
    "show_loop": "{{ loop is defined }}",
    "empty": "",
    "malformed": "\n{{ 1 + }}",
    "imports_itself": "{% import 'imports_itself' as again %}",
}

EXPRESSIONS = {
    "literals": r"""
        0, 00, 12, 1_000, 0xFf, 0b101, 0o17, 0x_1, 9223372036854775807, -9223372036854775807 - 1
        1.5, 1e3, 1E-3, 1_0.2_5e+1, 01.5, 1e400, 1e-400, -0.0, 0.1 + 0.2, 1e15, 1e16, 0.0001, 0.00001
        true, True, false, False, none, None
        'a' "b" 'c', "it's", 'say "x"', 'both \' "', '}}', '%}', '\\', '\q'
        '\n\t\r\a\b\f\v', '\x41\101\7\x7f'
        '\u00e9\u8a9e\U0001F642\xe9'
        [], [1], [1, [2, 'x'],], (), (1,), (1), (1, 2,), {}, {'a': {'b': 1}}
        {1: 'a', 'b': 2, 1.0: 'c', (1, 2): none, none: true}
    """,
    "arithmetic": """
        1 + 2 * 3 - 4, (1 + 2) * 3, 10 - 3 - 2, 7 / 2, 8 / 2, 100 // 7 // 2, yes + yes, -yes, +yes, - - n
        7 // 2, -7 // 2, 7 // -2, -7 // -2, 7 % 3, -7 % 3, 7 % -3, -7 % -3, -6 % 3
        7.5 // 2, -7.5 // 2, -7.5 % 2, 7.5 % -2, 6.0 % -3, -0.0 // 1, 1 // 0.1, 1 % 0.1
        2 ** 10, 2 ** 3 ** 2, -n ** 2, 2 ** -1, 0 ** 0, 4 ** half, 2 ** 62, (-2) ** 63, (-1) ** 9999999999
        (-9223372036854775807 - 1) % -1, -4611686018427387904 * 2
        'a' + 'b', 'ab' * 2, 2 * 'ab', 'a' * -1, [1] + [2], (1,) + (2,), [0] * 3, [] * 99999999999
        1 ~ 2 * 3 ~ none ~ yes ~ half ~ dims
    """,
    "comparisons": """
        1 < 2, 2 <= 2, 3 > 4, 4 >= 5, 1 == 1.0, yes == 1, 1 != '1', none == none, none == 0
        1 < n < 10, 1 < n < 5, 2 < 1 < missing, 1 == 1 in dims
        9007199254740993 > 9007199254740992.0, 9223372036854775807 < 9223372036854775808.0
        'a' < 'b', 'B' < 'a', 'z' < 'é', [1, 2] < [1, 3], [1] < [1, 0], (2,) > (1, 5), [[1]] <= [[1]]
        [1] == (1,), [0] == range(1), range(2) == range(0, 2), {'a': 1, 'b': 2} == {'b': 2, 'a': 1}, q == {}
        4 in dims, 5 not in dims, 'as' in word, '' in '', 'dtype' in q, 1 in q, 3 in q.values(), not 4 in dims
    """,
    "logic": """
        0 or 'x', 1 or missing, '' and missing, 2 and 3, [] or {} or none, not '', not not dims, 0.0 or 1
        1 or 0 and 0, not 0 and 0, 'a' if yes else missing, missing if 0 else 'b' if 0 else 'c'
        'a' if false
        ('a' if false) ~ 'b', ('a' if false) or 'c', ('a' if false) is defined, ('a' if false) | length
    """,
    "access": """
        dims[0], dims[-1], dims.1, pairs.1.0, dims[yes], q.dtype, q['dtype'], q.strides[-2], q['values']
        word[0], word[-1], {2: 'two'}[2], range(5)[-2]
        accents[1] ~ accents[-1] ~ accents[::-1] ~ accents[2:4]
        dims[1:], dims[:-1], dims[:], dims[::2], dims[::-1], dims[-9:9], dims[2:0:-1], dims[2:1], (1, 2)[1:]
        dims[9::-2], dims[none:2:], dims[::9223372036854775807], word[1:-1], range(9)[2::3] | list
        dims[3] is defined, dims[-4] is defined, q.other is defined, n.x is defined, nothing.x is defined
        q.items() | list, q.keys() | list, q.values() | list, q | list
        range(3) | list, range(2, 5) | list, range(9, 0, -4) | list, range(-1) | list, range is defined
        range(-9223372036854775807, 9223372036854775807, 9223372036854775806) | list
    """,
    "filters": r"""
        dims | length, q | length, accents | length, word | list, dims | first, dims | last, word | last, q | first
        dims | min, dims | max, [1, 1.0] | max, ['b', 'A', 'C'] | max, dims | sum, [1, half] | sum, [] | sum
        [] | min is defined, [] | first | default(3), -n | abs, -half | abs, yes | abs, 1 + dims | length * 2
        dims | join, dims | join(', '), dims | join(d=0), [] | join('x'), word | upper, word | lower, yes | lower
        3.9 | int, -3.9 | int, yes | int, ' -12 ' | int, '1_0' | int, '007' | int, '4.5e1' | int, '.5' | int
        'x' | int, '' | int(5), '1e' | int(default=6), '.' | int(7), none | int, dims | int
        ' \t a b\n\u00a0' | trim, '' | trim, 5 | trim
        'a\nb\n\nc\n' | indent, 'a\nb' | indent(2, true), 'a\n\nb\n' | indent('//', blank=true), '' | indent(first=1)
        'a\r\nb\rc\fd\r' | indent(width=1)
        missing | default, missing | default(1), 0 | default(1), 0 | default(1, true), none | default(1)
    """,
    "methods": r"""
        q.get('dtype'), q.get('other'), q.get('other', 1), word.upper(), word.lower(), n | string
        ' \t a b\n'.strip(), ' a '.lstrip(), ' a '.rstrip(), 'xyaxy'.strip('yx'), 'aa'.strip('a'), ' a'.strip('')
        accents.strip('🙂n') ~ accents.rstrip('語🙂 è') ~ accents.replace('é', '🙂') ~ accents.split('語')[1]
        word.startswith('Fl'), word.startswith('l'), word.endswith(('x', 'sh')), word.endswith(''), ''.endswith('a')
        ' a  b\nc '.split(), ' a b c '.split(none, 1), ''.split(), ''.split(','), ',a,,b,'.split(',')
        'a--b--c'.split('--', 1), 'aaa'.split('aa'), 'a b'.split(' ', 0), 'a,b'.split(',', -5), 'a '.split(none, 1)
        'banana'.replace('an', ''), 'banana'.replace('a', 'aa', 2), ''.replace('a', 'b'), word.replace('x', 'y')
    """,
    "tests": """
        word is string, n is string, q is mapping, dims is mapping, missing is string, yes is number, word is number
        word is iterable, q is iterable, n is iterable, yes is true, 1 is true, false is false, 0 is false
        n is defined, missing is defined, missing is undefined, missing is not defined, nothing is none, 0 is none
        n is even, n is odd, -3 is odd, 2.0 is even, n is divisibleby 7, n is divisibleby(2), 8 is divisibleby dims[0]
        n is odd and n is not none, 1 if n is even else 2, not n is even, n is divisibleby(num=7)
    """,
}

TEMPLATES = {
    "white space": [
        "",
        "plain { text } % # }} %} #}\n\n",
        "a\n  {% if yes %}\n  b\n  {% endif %}\nc\n",
        "a {% if yes %} b {% endif %} c\n  {{ n }}\n{{ n }}  {% if yes %}\n\n{% endif %}",
        "a \n {%- if yes -%} \n b \n {{- n -}} \n {#- x -#} \n c{% endif %}",
        "  {%+ if yes +%}\n  {#+ x +#}\n  {{+ n }}\n{% endif %}",
        "  {# one\n {{ two }} #}\n\t{##}\n{#-#} x",
        "a\r\n {% if yes %}\r\nb\rc{% endif %}\r\n{{ 'x\r\ny\\\nz' }}",
        "a\n\u00a0{% if yes -%}\u3000b{% endif %}",
        "{{{'a':{'b':1}}}} {{n\n+\n1}}{%if n%2%}odd{%endif%}",
    ],
    "if": [
        "{% for x in range(4) %}{% if x == 0 %}a{% elif x == 1 %}b{% elif x == 2: %}{% else %}d{% endif %}{% endfor %}",
        "{% if 0 %}{% else %}{% if 0 %}a{% endif %}b{% endif %}",
        "{% if 0 %}" + "{% elif 0 %}" * 500 + "{% else %}last{% endif %}",
    ],
    "for": [
        "{% for x in dims %}{{ x, loop.index, loop.index0, loop.first, loop.last, loop.length }}{% endfor %}",
        "{% for x in range(9) if x is odd %}{{ x }}/{{ loop.length }}{{ ', ' if not loop.last }}{% endfor %}",
        "{% for x in [] %}a{% else %}b{% endfor %}{% for x in dims if x > 9 %}{% else %}{{ x is defined }}{% endfor %}",
        "{% for k, v in q.items() %}{{ k }}={{ v }} {% endfor %}{% for k in q %}{{ k }}{% endfor %}",
        "{% for a, (b, c) in [(1, 'xy'), (2, [3, 4])] %}{{ a }}{{ b }}{{ c }}{% endfor %}",
        "{% for c in accents %}{{ c }}.{% endfor %}{% for x in 1, 2 %}{{ x }}{% endfor %}",
        "{% for a in 'ab' %}{% for b in dims if b > loop.index %}{{ b }}{% endfor %}{{ loop.last }}{% endfor %}",
        "{% for a in 'ab' %}{% set outer = loop %}{% for b in 'c' %}{{ outer.index }}{% endfor %}{% endfor %}",
    ],
    "set": [
        "{% set n = n + 1 %}{{ n }}{% set a, b = 1, 2 %}{% set a, b = b, a %}{{ a }}{{ b }}",
        "{% set t = 0 %}{% for x in dims %}{% set t = t + x %}{{ t }}{% endfor %}{{ t }}{{ x is defined }}",
        "{% for x in dims %}{{ y is defined }}{% set y = x %}{% endfor %}",
        "{% if yes %}{% set a = 1 %}{% endif %}{% if not yes %}{% set n = 1 %}{% endif %}{{ a }}{{ n }}",
        "{% set block %}\n{% set n = 1 %}\n  a{{ n }}\n{% endset %}[{{ block }}]{{ n }}",
        "{% set block | trim | upper %} a {% endset %}[{{ block }}]",
        "{% set a = missing %}{{ a is defined }}{% set r = range %}{{ r(2) | list }}",
    ],
    "namespace": [
        "{% set ns = namespace(t=0) %}{% for x in dims %}{% set ns.t = ns.t + x %}{% endfor %}{{ ns.t, ns['t'] }}",
        "{% set ns = namespace() %}{{ ns.a is defined }}{% set ns.a %}x{% endset %}{{ ns.a, ns is mapping }}",
        "{% set a, b = namespace(), namespace() %}{% set a.me = a %}{{ a.me.me == a, a == b }}",
    ],
    "macro": [
        "{% macro m(a, b=2, c=a + b) %}{{ a, b, c }}{% endmacro %}{{ m(1) }}{{ m(1, c=0) }}{{ m(b=5, a=6) }}",
        "{% macro m(n) %}{{ n is defined }}{% endmacro %}{{ m() }}{{ m(missing) }}{{ m(1) }}",
        "{% macro down(i) %}{{ i }}{% if i %}{{ down(i - 1) }}{% endif %}{% endmacro %}{{ down(50) }}",
        "{% macro m() %}{{ a }}{{ x is defined }}{% endmacro %}{% set a = 1 %}{% for x in 'a' %}{{ m() }}{% endfor %}",
        "{% macro m() %}{% set n = 1 %}a\nb\n{% endmacro %}{{ m() | indent(2) }}{{ m() | length }}{{ n }}",
        "{% macro a(f) %}{{ f(1) }}{% endmacro %}{% macro b(x) %}<{{ x }}>{% endmacro %}{{ a(b) }}{{ {'f': b}.f(2) }}",
        "{% for x in dims %}{% macro m() %}{{ x }}{{ loop.index }}{% endmacro %}{{ m() }}{% endfor %}",
    ],
    "call": [
        "{% macro m() %}[{{ caller() }}{{ caller() }}]{% endmacro %}{% call m() %}\n{{ n }}\n{% endcall %}\n",
        "{% macro m(n) %}{{ caller(n, b=2) }}{% endmacro %}{% call(a, b, c=3) m(1) %}{{ a, b, c, n }}{% endcall %}",
        "{% macro m() %}{{ caller() if caller is defined else 0 }}{% endmacro %}{{ m() }}{% call m() %}x{% endcall %}",
        """{% from 'parts' import each %}
        {% macro grid() %}
          {% set body = caller %}
          {% call(i) each(2) %}{% call(j) each(2) %}{{ body(i, j) }}{% endcall %}{% endcall %}
        {% endmacro %}
        {% call(i, j) grid() %}
          {{ i }}{{ j }}
        {% endcall %}""",
    ],
    "include": [
        "{% include 'show' %}{% set local = 1 %}{% include 'sh' ~ 'ow' %}{{ n }}{% include 'empty' %}",
        "{% for local in dims %}\n  {% include 'show' %}\n{% endfor %}",
        "{% for x in 'a' %}{% include 'show_loop' %}{% endfor %}",
        "{% for x in 'a' %}{{ loop.index }}{% include 'show_loop' %}{% endfor %}",
        "{% include 'inner' %}{{ twice is defined }}",
    ],
    "import": [
        "{% import 'parts' as p %}{{ p.load('k', at=2) }}{{ p.width }}{{ p['width'] }}{{ p.include_show(5) }}",
        "{% set local = 1 %}{% set n = 0 %}{% from 'parts' import peek, width as w %}{{ peek() }}{{ w }}",
        "{% import 'parts' as p %}{{ p._secret is defined, p.inner is defined, p.twice is defined, p.n is defined }}",
        "{% from 'parts' import absent %}{{ absent is defined }}{% import 'empty' as e %}{{ e.x is defined }}",
        "{% import 'parts' as p %}{% call(i) p.each(3) %}{{ i }};{% endcall %}",
    ],
}

# jinja2 fails on these too.
MISTAKES = {
    "a\n\n{{ missing }}": "main:3: 'missing' is undefined",
    "{# \n #}\n{% if 0 %}\n{% elif missing %}{% endif %}": "main:4: 'missing' is undefined",
    "{{ [1,\n q.strides[2] + 1] }}": "main:2: 'q.strides[2]' is undefined",
    "{{ q.shape.rank }}": "main:1: 'q.shape' is undefined",
    "{{ missing == 1 }}": "main:1: 'missing' is undefined",
    "{{ missing() }}": "main:1: 'missing' is undefined",
    "{% import 'parts' as p %}{{ p.store() }}": "main:1: 'p.store' is undefined",
    "{% import 'parts' as p %}{{ p.broken() }}": "parts:14: division by zero",
    "{% include 'malformed' %}": "malformed:2: expected an expression, but found '}}'",
    "\n{% include 'absent' %}": "main:2: there is no template 'absent'",
    "{% from 'parts' import _secret %}": "main:1: '_secret' is private, and cannot be imported",
    "{{ 1.0 % 0 }}": "main:1: division by zero",
    "{{ 0 ** -1 }}": "main:1: the result of '**' is not a finite real number",
    "{{ 1 + 'a' }}": "main:1: '+' does not apply to an integer and a string",
    "{{ dims < 1.5 }}": "main:1: '<' does not apply to a list and a float",
    "{{ -word }}": "main:1: '-' does not apply to a string",
    "{{ n() }}": "main:1: an integer cannot be called",
    "{{ {[]: 1} }}": "main:1: a list cannot be a key",
    "{{ dims[::0] }}": "main:1: the step of a slice is zero",
    "{{ range(8 / 2) }}": "main:1: range takes integers, but was given a float",
    "{{ range(0, 1, 0) }}": "main:1: the step of a range is zero",
    "{% for x in n %}{% endfor %}": "main:1: an integer has no items",
    "{% set a, b = dims %}": "main:1: cannot unpack 3 values into 2",
    "{% set q.a = 1 %}": "main:1: only a namespace has attributes to set, not a dict",
    "{{ word.split(1) }}": "main:1: a string is needed, not an integer",
    "{{ word.endswith() }}": "main:1: 'endswith' lacks an argument",
    "{% set true = 1 %}": "main:1: cannot assign to 'true'",
    "{% for loop in dims %}{% endfor %}": "main:1: cannot assign to 'loop'",
    "{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}": "main:1: 'm' is given too many arguments; it takes 1",
    "{% macro m(a) %}{% endmacro %}{{ m(b=2) }}": "main:1: 'm' has no parameter 'b'",
    "{% macro m(a) %}{% endmacro %}{{ m(1, a=2) }}": "main:1: 'm' is given 'a' twice",
    "{% macro m(a, a) %}{% endmacro %}": "main:1: the parameter 'a' is repeated",
    "{% macro m(a=1, b) %}{% endmacro %}": "main:1: the parameter 'b' needs a default, as the one before has",
    "{% macro m() %}{% endmacro %}{% call m() %}{% endcall %}": "main:1: 'm' is given a block, but never uses 'caller'",
    "{{ m(a=1, 2) }}": "main:1: a positional argument follows the keyword 'a'",
    "\n{% if yes %}\n\n": "main:2: this block has no 'endif'",
    "{% for x in dims %}\n{% endif %}": "main:2: expected 'endfor', but found 'endif'",
    "{% else %}": "main:1: 'else' belongs to no block",
    "{{ n n }}": "main:1: expected the end of the tag, but found 'n'",
    "{{ (n": "main:1: expected ')', but the text ends",
    "{{ 'a }}": "main:1: the string is never closed",
    "\n{# a": "main:2: the comment is never closed",
    "{{ n & 1 }}": "main:1: unexpected character '&'",
    "{{ 010 }}": "main:1: the number 010 is malformed",
    "{{ '\\x4' }}": "main:1: the escape \\x is malformed",
    "{{ n '\n" + "語" * 20 + "' }}": "main:1: expected the end of the tag, but found '' " + "語" * 12 + "??'",
}

REFUSALS = {
    "{% extends 'parts' %}": "the tag 'extends' is not supported",
    "{% raw %}{{ ? {% endraw %}": "the tag 'raw' is not supported",
    "{% if 0 %}{{ dims | sort }}{% endif %}": "the filter 'sort' is not supported",
    "{{ n | tojson }}": "the filter 'tojson' is only for chat templates",
    "{{ n is callable }}": "the test 'callable' is not supported",
    "{{ word.title() }}": "the method 'title' of a string is not supported",
    "{{ q.pop('a') }}": "the method 'pop' of a dict is not supported",
    "{{ q.values }}": "'.values' is a method of dicts; for the key, write ['values']",
    "{{ dims | sum(start=1) }}": "the argument 'start' of 'sum' is not supported",
    "{{ word | trim('F') }}": "argument 1 of 'trim' is not supported",
    "{% for x in dims %}{{ loop.revindex }}{% endfor %}": "'loop.revindex' is not supported",
    "{% for x in dims recursive %}{% endfor %}": "the clause 'recursive' is not supported",
    "{% import 'parts' as p with context %}": "the clause 'with' is not supported",
    "{{ cycler(1) }}": "the function 'cycler' is not supported",
    "{{ namespace(q) }}": "a namespace takes values only by name",
    "{{ word.startswith('l', 1) }}": "argument 2 of 'startswith' is not supported",
    "{{ word.replace('', '-') }}": "searching for '' is not supported",
    "{{ range(*dims) }}": "unpacking arguments with '*' is not supported",
    "{{ '%d' % n }}": "formatting a string with '%' is not supported",
    "{{ range(2) }}": "printing a range is not supported",
    "{{ accents | upper }}": "the case of non-ASCII text is not supported",
    "{{ '\\0' }}": "U+0000 in a string is not supported",
    "{{ 9223372036854775808 }}": "the number 9223372036854775808 does not fit in 64 bits",
    "{{ 9223372036854775807 + 1 }}": "the result of '+' does not fit in 64 bits",
    "{{ -9223372036854775807 - 2 }}": "the result of '-' does not fit in 64 bits",
    "{{ 4294967296 * 2147483648 }}": "the result of '*' does not fit in 64 bits",
    "{{ 2 ** 63 }}": "the result of '**' does not fit in 64 bits",
    "{{ (-2) ** 63 // -1 }}": "the result of '//' does not fit in 64 bits",
    "{{ 1e19 | int }}": "the result of 'int' does not fit in 64 bits",
}

NESTING = "brackets and blocks nest more than 64 deep"
DEPTH = "calls, includes and values nest more than 256 deep"
STEPS = "the work exceeds 20000000 steps"
MEMORY = "the values exceed 64 MiB"
EXCESSES = {
    "source": ("x" * 300_000, "the text is longer than 256 KiB"),
    "name": ("{{ " + "x" * 200 + " }}", "a name is longer than 128 characters"),
    "parameters": ("{% macro m(" + ",".join(f"p{i}" for i in range(65)), "a macro has more than 64 parameters"),
    "brackets": ("{{ " + "[(" * 50_000, NESTING),
    "signs": ("{{ " + "-" * 100_000, NESTING),
    "nots": ("{{ " + "not " * 50_000, NESTING),
    "targets": ("{% set " + "(" * 100_000, NESTING),
    "blocks": ("{% if 1 %}" * 20_000, NESTING),
    "long sum": ("{{ 1" + "+1" * 50_000 + " }}", DEPTH),
    "recursion": ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", DEPTH),
    "recursive default": ("{% macro m(a=m()) %}{% endmacro %}{{ m() }}", DEPTH),
    "include cycle": ("{% include 'main' %}", DEPTH),
    "import cycle": ("{% import 'imports_itself' as m %}", DEPTH),
    "printing depth": ("{% set n = [n] %}" * 5000 + "{{ n }}", DEPTH),
    "comparing depth": ("{% set n = {1: n} %}" * 5000 + "{{ n == n }}", DEPTH),
    "loops": ("{% set r = range(9999) %}" + "{% for i in r %}" * 3 + "{% endfor %}" * 3, STEPS),
    "shared lists": ("{% set n = [n, n] %}" * 100 + "{{ n == n }}", STEPS),
    "searches": ("{% set s = 'a' * 9999999 %}{% for i in range(99999) %}{{ 'b' in s }}{% endfor %}", STEPS),
    "range": ("{{ range(9223372036854775807) | length }}", MEMORY),
    "repetition": ("{{ 'abc' * 9223372036854775807 }}", MEMORY),
    "doubling": ("{% set dims = dims + dims %}" * 100, MEMORY),
    "output": ("{% set s = 'a' * 999999 %}{% for i in range(99) %}{{ s }}{% endfor %}", "the text exceeds 16 MiB"),
}


@pytest.fixture
def ask(driver):
    def ask(requests):
        lines = "".join(json.dumps({"globals": GLOBALS, **request}) + "\n" for request in requests)
        return [json.loads(line) for line in driver("render_template", input=lines).stdout.split("\n")[:-1]]

    return ask


@pytest.fixture
def render(ask):
    def render(sources, chat=False):
        return ask({"templates": {**LIBRARY, "main": source}, "name": "main", "chat": chat} for source in sources)

    return render


def render_with_jinja2(source, chat=False):
    """None if it fails."""
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(LIBRARY),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.Undefined if chat else jinja2.StrictUndefined,
        optimized=False,
    )
    environment.filters["tojson"] = lambda value, indent=None: json.dumps(value, ensure_ascii=False, indent=indent)
    environment.globals.update(copy.deepcopy(GLOBALS))  # `indent` appends to a list before it fails on it
    with warnings.catch_warnings(action="ignore"):
        try:
            return environment.from_string(source).render()
        except (jinja2.TemplateError, ArithmeticError, SyntaxError, TypeError, ValueError, AttributeError, LookupError):
            return None


def printed(expressions):
    return ["{{ " + line.strip() + " }}" for line in expressions.strip().split("\n")]


CASES = {topic: printed(lines) for topic, lines in EXPRESSIONS.items()} | TEMPLATES


@pytest.mark.parametrize("topic", CASES)
def test_renders_as_jinja2(render, topic):
    for source, reply in zip(CASES[topic], render(CASES[topic]), strict=True):
        assert reply == {"text": render_with_jinja2(source)}, source


def test_chat_templates_render_as_in_transformers(render):
    sources = printed(r"""
        missing ~ q.other ~ dims[9], not missing, missing or 1, missing | length, missing == 1, 1 in missing
        missing in q, missing | trim, missing is iterable, missing | list, dims | sort if missing else 'not reached'
        q | tojson ~ [accents, none, yes, half, (1,), {}, []] | tojson ~ '"\\\n\t\x01\x7f<' | tojson
        [q, [], {'a': pairs}] | tojson(indent=4) ~ dims | tojson(indent=0) ~ dims | tojson(indent=none)
    """)
    assert render(sources, chat=True) == [{"text": render_with_jinja2(source, chat=True)} for source in sources]
    assert [reply["error"] for reply in render(["{{ dims | sort }}", "{{ missing.a }}"], chat=True)] == [
        "main:1: the filter 'sort' is not supported",
        "main:1: 'missing' is undefined",
    ]


def test_floats_print_as_in_python(ask):
    rng = random.Random(1)
    floats = [2.0**power for power in range(-1074, 1024)] + [10.0**power for power in range(-30, 30)]
    floats += filter(math.isfinite, struct.unpack("2000d", rng.randbytes(16000)))
    source = "".join(f"{{{{ {number!r} }}}} " for number in floats)
    [reply] = ask([{"templates": {"main": source}, "name": "main"}])
    assert reply["text"].split() == [repr(number) for number in floats]


def test_mistakes_name_template_and_line(render):
    for (source, sentence), reply in zip(MISTAKES.items(), render(MISTAKES), strict=True):
        assert reply == {"error": sentence, "unsupported": False}, source
        assert render_with_jinja2(source) is None, source


def test_the_rest_of_jinja_is_refused_by_name(render):
    for (source, sentence), reply in zip(REFUSALS.items(), render(REFUSALS), strict=True):
        assert reply == {"error": f"main:1: {sentence}", "unsupported": True}, source


@pytest.mark.parametrize("excess", EXCESSES)
def test_work_is_bounded(render, excess):
    source, sentence = EXCESSES[excess]
    [reply] = render([source])
    assert reply["unsupported"]
    assert reply["error"].endswith(f":1: {sentence}")


def test_a_missing_template_is_named(ask):
    assert ask([{"templates": {}, "name": "main"}])[0]["error"] == "there is no template 'main'"


def test_lone_expressions(ask):
    expected = {
        "2 * n * dims[0] / 8": {"value": 7.0},
        "[word ~ '!', n > 1, hypot(3, dims[0])]": {"value": ["Flash!", True, 5.0]},
        "hypot(1)": {"error": 'in "hypot(1)": hypot takes two integers', "unsupported": False},
        "hypot(a=1)": {"error": "in \"hypot(a=1)\": a function cannot take 'a' by name", "unsupported": False},
        "m": {"error": "in \"m\": 'm' is undefined", "unsupported": False},
        "n }}": {"error": "in \"n }}\": expected the end of the expression, but found '}'", "unsupported": False},
        "": {"error": 'in "": expected an expression, but the text ends', "unsupported": False},
    }
    assert ask({"expression": expression} for expression in expected) == list(expected.values())


def random_expression(rng, depth=3):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([*GLOBALS, "0", "1", "2", "3", "-5", "2.5", "''", "'a'", "[]", "(1, 2)", "missing"])
    operator = rng.choice(["+", "-", "*", "/", "//", "%", "~", "<", ">=", "==", "!=", "in", "not in", "and", "or"])
    name = rng.choice(["length", "min", "max", "sum", "first", "last", "int", "abs", "trim", "list", "join", "indent"])
    shapes = [f"@ {operator} @", f"(@ {operator} @)"] * 4 + [f"(@) | {name}", f"@ | {name}", "@ | default(@)"]
    shapes += [
        "-@",
        "(not @)",
        "(@ if @ else @)",
        "(@ if @)",
        "[@, @]",
        "{'a': @}.a",
        "(@)[@]",
        "dims[@:@]",
        "(@ is odd)",
    ]
    return re.sub("@", lambda _: random_expression(rng, depth - 1), rng.choice(shapes))


def random_block(rng, depth=3):
    shapes = ["{{ $ }}", "{{ $ }}", "{% set $ = $ ~ 1 %}", "{# c #}", " ", "\n", "\n  ", "x"]
    if depth > 0:
        shapes += [
            "{% if $ | length is odd %}@{% else %}@{% endif %}",
            "{% for $ in 'ab' %}@{% endfor %}",
            "{% set $ %}@{% endset %}",
            "{% macro m($) %}@{{ caller($) }}{% endmacro %}{% call($) m($) %}@{% endcall %}",
        ]
    block = "".join(rng.choices(shapes, k=rng.randrange(4)))
    block = re.sub(r"\{[%#{]", lambda tag: tag[0] + rng.choice(["", "", "-", "+"]), block)
    block = re.sub(r"[%#]\}", lambda tag: rng.choice(["", "", "-", "+"]) + tag[0], block)
    block = re.sub(r"\$", lambda _: rng.choice(["a", "b"]), block)
    return re.sub("@", lambda _: random_block(rng, depth - 1), block)


def random_template(rng, kind):
    if kind == "expressions":
        return "{{ " + random_expression(rng) + " }}"
    return "{% set a, b = 'A', 'BB' %}" + random_block(rng) + "{{ a }}{{ b }}"


@pytest.mark.parametrize(("kind", "chat"), [("expressions", False), ("expressions", True), ("blocks", False)])
def test_random_templates_render_as_jinja2(render, kind, chat):
    rng = random.Random(2)
    sources = [random_template(rng, kind) for _ in range(1500)]
    replies = render(sources, chat)
    for source, reply in zip(sources, replies, strict=True):
        if not reply.get("unsupported"):
            assert reply.get("text") == render_with_jinja2(source, chat), (source, reply)
    assert sum("text" in reply for reply in replies) > len(sources) // 5


def damaged(rng, sources):
    source, other = rng.choices(sources, k=2)
    cut, start = rng.randint(0, len(source)), rng.randint(0, len(other))
    return source[:cut] + other[start : start + rng.randrange(8)] + source[cut + rng.choice([0, 1, 3, 9999]) :]


def test_damaged_templates_get_text_or_a_sentence(render):
    rng = random.Random(3)
    sources = [source for cases in [*CASES.values(), MISTAKES, REFUSALS] for source in cases]
    for reply in render([damaged(rng, sources) for _ in range(5000)]):
        assert "text" in reply or re.fullmatch(r"\w+:\d+: .+", reply["error"]), reply
