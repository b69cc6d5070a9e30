-- Chat templates that, between them, use each tag, operator, test, filter and method.
return {
  require("support.tokenizers").CHATML,
  "{{ bos_token }}{%- for m in messages if m.role != 'system' -%}\n  {# note #}{{ loop.index0 }}"
    .. "{% if loop.last %}{% break %}{% elif m['content'] %}{% continue %}{% else %}{% endif %}"
    .. "{% else %}none{%+ endfor %}",
  "{% set n = namespace(a=1, b=[]) %}{% for i in range(1, 5, 2) %}{% set n.a = n.a * i - 1 %}"
    .. "{% set n.b = n.b + [i / 2, i // 2, i % 2] %}{% endfor %}{{ n.b | join(', ') ~ -n.a }}",
  "{% macro f(x, y=2) %}{{ f(x - 1, y=y) if x > 0 else y }}{% endmacro %}{{ f(3) }}"
    .. "{% set s %}a{% endset %}{% generation %}{{ s }}{% endgeneration %}",
  "{{ messages | tojson(indent=2) }}{{ {'a': (1, 2.5), 'b': none} | tojson }}",
  "{% for k, v in messages[2].tool_calls[0].function.arguments.items() %}{{ k }}{% endfor %}"
    .. "{{ messages.0.get('x', 1) ~ messages[-1].keys() | first ~ messages[1].values() | last }}",
  "{{ messages | selectattr('role', 'eq', 'user') | map(attribute='content') | list | count }}"
    .. "{{ [0, 1] | reject('odd') | map('string') | reverse | select | length }}",
  "{{ ' a b '.strip().split(' ', 1)[::-1][0:1] | join | upper | replace('B', '\\u00e9\\x41\\n') }}"
    .. "{{ 'ab'.title().lstrip('A').rstrip() | trim | capitalize | lower | safe }}",
  "{{ x is defined or tools is not none and 'a' not in 'abc' or not 1 in [1] }}"
    .. "{{ x | default('y', true) is string }}{{ 'a'.startswith(('a', 'b')) == 'a'.endswith('') }}",
  "{{ strftime_now('%Y') }}{{ raise_exception('no') if messages[0] is not mapping }}"
    .. "{{ messages[0] | items | list is iterable }}{{ 1 <= 2.0 }}{{ 2 is even }}",
}
