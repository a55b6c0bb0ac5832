"""Random conditions in each dialect, on the columns of `edge_table`.

In a form, I stands for a whole number, N for any number, S for text, D for a date, T for a date
or a time, and K for a condition.
"""

import re

COLUMNS = {"I": "n m", "N": "n m x y net tax", "S": "s u", "D": "d e", "T": "d t v"}
CONSTANTS = {
    "I": ["0", "1", "2", "3", "7", "-1", "9", "30"],
    "N": ["0", "1", "2", "3", "0.3", "2.5", "-2", "0.45"],
    "S": ["'ab'", "'AB'", "'a'", "''", "'é'", "'o''x'", "'ab '", "'b'"],
    "D": ["'2025-03-01'", "'2024-12-31'"],
    "T": ["'2025-03-01'", "TIMESTAMP '2025-01-31 12:30:00'"],
}
COMMON = {
    "I": "(I + I); (I * I); abs(I); length(S); coalesce(I, 0); nullif(I, 1); "
    "CASE WHEN K THEN I ELSE 2 END",
    "N": "I; (N - N); (x * N); (N / 4); (N / nullif(N, 0)); (I / 2); -y; abs(N); round(N); "
    "floor(N); sign(N); coalesce(y, 0.5); sqrt(abs(N)); power(N, 2); (I % 3); "
    "(I * 0.1); (net + tax)",
    "S": "lower(S); upper(S); trim(S); ltrim(S); substr(S, 2); substr(S, 1, 2); "
    "replace(S, 'a', 'x'); coalesce(S, 'ab'); nullif(S, 'ab'); CAST(I AS CHAR_)",
    "D": "coalesce(d, e)",
    "T": "D",
    "K": "ok; ok = FALSE; ok IS NOT TRUE; S LIKE 'ab%'; S NOT LIKE '_b'; S LIKE 'a\\_%'; "
    "S LIKE 'a!%' ESCAPE '!'; S LIKE 'é'; (N > 1) IS TRUE; n <> 0 AND m % nullif(n, 0) = 0",
}
PARTS = "; ".join(f"{part}(T)" for part in ("year", "quarter", "month", "day", "dayofweek", "week"))
OF_DIALECTS = {
    "duckdb": {
        "I": f"{PARTS}; hour(t); isodow(T); dayofyear(T); (I // 2); strpos(S, 'b'); (D - D); "
        "date_diff('day', T, T); date_diff('minute', t, v); date_diff('month', T, T); "
        "date_diff('week', T, T); CAST(N AS INT); extract(dow FROM T)",
        "N": "(N / N); round(x, 1); greatest(N, N); least(x, y, 1); ceil(N); (x % 2); trunc(N); "
        "log(abs(N) + 1); epoch(t - v); exp(net)",
        "S": "left(S, 1); right(S, 2); (S || S); concat(S, S); dayname(T); strftime(T, '%m')",
        "D": "CAST(t AS DATE); last_day(T)",
        "T": "(T + INTERVAL 1 DAY); (t - INTERVAL 90 MINUTE); date_trunc('month', T); "
        "date_trunc('week', T); date_trunc('hour', t); (T + INTERVAL 1 MONTH); (D + 1)",
        "K": "contains(S, 'b'); starts_with(S, 'a'); ends_with(S, 'b'); S ILIKE 'AB%'; "
        "S IS DISTINCT FROM S; t - v > INTERVAL 30 DAY; regexp_matches(S, '^a.$'); S ~ '^a.$'",
    },
    "postgres": {
        "I": "strpos(S, 'b'); position('b' IN S); (D - D); CAST(N AS INT); (I / nullif(I, 0))",
        "N": "extract(dow FROM T); extract(week FROM T); (extract(month FROM T) / 5); "
        "date_part('isodow', T); extract(epoch FROM t - v); extract(day FROM t - v); "
        "extract(year FROM age(t, v)); round(x::numeric, 1); greatest(N, N); log(abs(N) + 1); "
        "(n::float / 2); (n::numeric / 4); (floor(I) / 2); (N ^ 2); trunc(net, 1)",
        "S": "left(S, 1); right(S, 2); (S || S); concat(S, S); split_part(S, 'b', 1); "
        "substring(S FROM 2 FOR 1); to_char(T, 'YYYY-MM')",
        "D": "t::date; (D + 1)",
        "T": "(T + INTERVAL '1 day 2 hours'); date_trunc('month', t); (T - INTERVAL '1 month')",
        "K": "S ILIKE 'AB%'; S IS DISTINCT FROM S; t - v > INTERVAL '30 days'; S ~ '^a.$'; "
        "S ~* 'B'; starts_with(S, 'a'); n = ANY(ARRAY[1, 7]); n <> ALL(ARRAY[1, 7]); "
        "s LIKE ANY(ARRAY['a_', '%c']); (n, m) IN ((1, 2), (7, 7))",
    },
    "sqlite": {
        "I": "instr(S, 'b'); CAST(N AS INTEGER); (I / I); CAST(S AS INTEGER); (x % 2); "
        "CAST(strftime('%w', T) AS INTEGER); (K); iif(K, 1, I); "
        "(strftime('%s', t) - strftime('%s', v))",
        "N": "(N / N); round(x, 1); max(x, y); log(N); ln(N); sqrt(N); "
        "(julianday(T) - julianday(T)); "
        "CAST(I AS REAL); ifnull(y, 0.5)",
        "S": "(S || S); substr(S, -2); strftime('%H', T); strftime('%Y-%m', T)",
        "D": "date(T); date(T, '+1 day'); date(T, '+1 month'); date(T, 'start of month')",
        "K": "S IS S; s = 'ab' COLLATE NOCASE; n; S GLOB 'a?*'; S GLOB '[a-e]'",
    },
    "mysql": {
        "I": f"{PARTS}; hour(t); weekday(T); datediff(T, T); timestampdiff(MINUTE, t, v); "
        "timestampdiff(MONTH, T, T); timestampdiff(DAY, t, v); timestampdiff(YEAR, T, T); "
        "(I DIV 2); locate('b', S); char_length(S); CAST(N AS SIGNED); (K); if(K, 1, I)",
        "N": "(N / N); round(N, 1); greatest(N, N); log(N); log10(N); sqrt(N); (x % 2); "
        "truncate(net, 1); ifnull(y, 0.5); CAST(x AS DECIMAL(9, 1))",
        "S": "left(S, 1); right(S, 2); concat(S, S); substr(S, -2); dayname(T); "
        "substring_index(S, 'b', -1); date_format(t, '%H:%i')",
        "D": "date(T); last_day(T)",
        "T": "date_add(T, INTERVAL 1 DAY); (t - INTERVAL 90 MINUTE); (T + INTERVAL 1 MONTH)",
        "K": "S <=> S; n; S REGEXP '^a'; BINARY s = 'ab'; s = 12; n / 3 = 0.3333; "
        "s COLLATE utf8mb4_bin = 'ab'",
    },
}


class Conditions:
    def __init__(self, dialect, rng):
        self._dialect, self._rng = dialect, rng
        own = OF_DIALECTS[dialect]
        self.forms = {
            kind: [*forms.split("; "), *filter(None, own.get(kind, "").split("; "))]
            for kind, forms in COMMON.items()
        }

    def of_every_form(self):
        """Yield a condition for each form, with plain columns as its arguments."""
        for kind, forms in self.forms.items():
            for form in forms:
                text = self._filled(form, 0)
                yield text if kind == "K" else self._test(kind, text, 0)

    def random(self, depth=2):
        rng = self._rng
        if depth and rng.random() < 0.3:
            a, b = self.random(depth - 1), self.random(depth - 1)
            return rng.choice([f"NOT ({a})", f"({a}) AND ({b})", f"{a} OR {b}"])
        kind = rng.choice("INNSDTK")
        text = self._filled(rng.choice(self.forms[kind]), depth - 1)
        return text if kind == "K" else self._test(kind, text, depth - 1)

    def _test(self, kind, a, depth):
        rng = self._rng
        c, d = rng.choices(CONSTANTS[kind], k=2)
        if self._dialect == "sqlite":
            c, d = c.removeprefix("TIMESTAMP "), d.removeprefix("TIMESTAMP ")
        # How text is ordered is a setting of each column.
        sign = rng.choice(["=", "<>"] if kind == "S" else ["=", "<>", "<", "<=", ">", ">="])
        if "date_trunc" in a:  # DuckDB 1.5 takes <> beside it to hold on NULL too.
            return f"{a} {rng.choice(['<', '>='])} {c}"
        tests = [f"{a} {sign} {c}", f"{c} {sign} {a}", f"{a} NOT IN ({c}, {d})"]
        if kind in "INS":
            tests.append(f"{a} {sign} {self._value(kind, depth)}")
        return rng.choice(tests if kind == "S" else [*tests, f"{a} BETWEEN {c} AND {d}"])

    def _value(self, kind, depth):
        if kind == "K":
            return self.random(0) if depth > 0 else "x > 1"
        if depth > 0 and self._rng.random() < 0.6:
            return self._filled(self._rng.choice(self.forms[kind]), depth - 1)
        return self._rng.choice(COLUMNS[kind].split())

    def _filled(self, form, depth):
        form = form.replace("CHAR_", "CHAR" if self._dialect == "mysql" else "TEXT")
        return re.sub(
            r"(?<![\w'%])[INSDTK](?![\w'])", lambda kind: self._value(kind[0], depth), form
        )
