package parser

import "strings"

func schedules() []string {
	return []string{
		"EVERY 0 SECOND", "EVERY 500 MILLISECOND", "EVERY 1 HOUR 0 MS", "EVERY 1 MONTH 1 DAY", "EVERY 1 YEAR 1 SECOND",
		"AFTER 1 MONTH 1 DAY", "EVERY 1 HOUR OFFSET 1 HOUR", "EVERY 1 DAY OFFSET 25 HOUR", "EVERY 1 MONTH OFFSET 31 DAY",
		"EVERY 30 DAY OFFSET 1 MONTH", "EVERY 1 MONTH OFFSET 27 DAY 23 HOUR", "EVERY 1 YEAR OFFSET 364 DAY",
		"EVERY 60 DAY OFFSET 1 MONTH", "EVERY 1 DAY OFFSET 0 SECOND", "EVERY 1 DAY OFFSET -0 SECOND",
		"EVERY -1 HOUR", "EVERY 1.5 HOUR", "EVERY 1e3 HOUR", "EVERY 1 HOUR 1 H", "EVERY HOUR", "EVERY '1 hour'", "EVERY 1HOUR",
		"EVERY INTERVAL 1 HOUR", "EVERY 1 HOUR, 5 MINUTE", "EVERY 1 DAY OFFSET -1 HOUR", "AFTER 1 DAY OFFSET 1 HOUR", "",
		"EVERY 99999999999999999999 HOUR", "AFTER 0 SECOND", "every 2 hours", "EVERY +1 H", "EVERY 0x10 hh", "EVERY 30 MINUTE 1 HOUR",
		"EVERY 1 HOUR 0 MINUTE", "EVERY 90 MINUTE", "EVERY 60 DAY", "EVERY 5 QUARTER", "EVERY 1 SQL_TSI_DAYS",
		"AFTER 1 S 1 N 1 H 1 D 1 WK 1 M 1 Q 1 YY", "AFTER 2 SS 2 MI 2 HH 2 DD 2 WW 2 MM 2 QQ 2 YYYY", "AFTER 1 W", "AFTER 1 Y",
		"EVERY 1 HOUR RANDOMIZE FOR 2 HOUR", "AFTER 1 HOUR RANDOMIZE FOR 1 MINUTE", "RANDOMIZE FOR 1 HOUR",
		"RANDOMIZE FOR 1 HOUR DEPENDS ON a", "DEPENDS ON a, d.b", "AFTER 1 SECOND DEPENDS ON a APPEND", "DEPENDS ON",
		"EVERY 1 HOUR DEPENDS ON a RANDOMIZE FOR 1 MINUTE", "EVERY 1 HOUR APPEND DEPENDS ON a",
		"EVERY 1 HOUR SETTINGS refresh_retries = -1, refresh_retry_max_backoff_ms = 5 APPEND", "SETTINGS refresh_retries = 1",
	}
}

// builtInForms are statements of ours, good and bad, on which we and the server's parser agree.
func builtInForms() (forms []string) {
	for _, schedule := range schedules() {
		forms = append(forms, mv+"REFRESH "+schedule+" AS SELECT 1", "ALTER TABLE v MODIFY REFRESH "+schedule)
	}
	for _, middle := range append(storages(),
		"TO t", "APPEND TO d.t (x Int8) EMPTY", "TO t APPEND", "TO t ENGINE = Log", "TO t ORDER BY x", "TO t POPULATE",
		"EMPTY ENGINE = Log", "EMPTY TO t", "POPULATE", "POPULATE EMPTY", "(x Int8,)", "()", "ORDER BY x ENGINE = MergeTree",
		"ORDER BY x ORDER BY y", "ORDER BY x, y", "SETTINGS refresh_retries = 1 SETTINGS index_granularity = 1",
		"DEFINER = CURRENT_USER EMPTY", "SQL SECURITY INVOKER COMMENT 'c' EMPTY", "EMPTY DEFINER = u EMPTY",
		"COMMENT 'c' DEFINER = u", "SQL SECURITY", "DEFINER = CURRENT_USER()", "ENGINE = Log SETTINGS a = 1 ORDER BY x",
	) {
		forms = append(forms, hourly+middle+" AS SELECT 1")
	}
	for _, verb := range strings.Fields(systemVerbs) {
		for _, rest := range []string{"VIEW v", "VIEW d.v;", "VIEW", "VIEW a, b", "VIEW a.b.c", "VIEW 'v'", "VIEW v ON CLUSTER c", "VIEW v FORMAT Native"} {
			forms = append(forms, "SYSTEM "+verb+" "+rest)
		}
	}
	return append(forms,
		"SYSTEM STOP VIEWS", "SYSTEM PAUSE VIEWS", "SYSTEM CANCEL VIEWS", "SYSTEM STOP VIEWS ON CLUSTER c", "SYSTEM START VIEWS SETTINGS a = 1",
		"SYSTEM REFRESH d.v", "SYSTEM REFRESH ALL BACKGROUND",
		mv+"(x Int8) REFRESH EVERY 1 HOUR AS SELECT 1", mv+"TO t REFRESH DEPENDS ON a AS SELECT 1",
		mv+"ENGINE = Log REFRESH AFTER 1 HOUR AS SELECT 1", mv+"ON CLUSTER c REFRESH EVERY 1 HOUR AS SELECT 1",
		"CREATE OR REPLACE MATERIALIZED VIEW IF NOT EXISTS v REFRESH EVERY 1 HOUR AS SELECT 1",
		"CREATE TEMPORARY MATERIALIZED VIEW v REFRESH EVERY 1 HOUR AS SELECT 1",
		"CREATE MATERIALIZED VIEW `` REFRESH EVERY 1 HOUR AS SELECT 1",
		"CREATE SQL SECURITY NONE MATERIALIZED VIEW v REFRESH EVERY 1 HOUR DEFINER = u AS SELECT 1",
		hourly, hourly+"SELECT 1", hourly+"AS SELECT 1 FORMAT Native SETTINGS a = 1", hourly+"AS SELECT 1 SETTINGS a = 1 COMMENT 'c'",
		hourly+"COMMENT 'a' AS (SELECT 1) COMMENT 'b'", hourly+"AS SELECT 1 FORMAT TSV COMMENT 'c'", hourly+"AS SELECT 1 INTO OUTFILE 'f'",
		"ALTER TABLE v MODIFY QUERY SELECT 1 FORMAT Native", "ALTER TABLE v MODIFY QUERY", "ALTER TABLE v MODIFY COMMENT c",
		"ALTER TABLE v MODIFY SQL SECURITY NONE, MODIFY COMMENT 'c' SETTINGS a = 1", "ALTER TABLE v MODIFY COMMENT 'a' 'b'",
	)
}

// awkwardPieces start or end strings and comments, or decide whether what follows does.
func awkwardPieces() []string {
	return []string{
		"'", "'", "''", `\`, `\\`, `\'`, `"`, "`", "‘", "’", "“", "”", "$$", "$a$", "$", "x'", "b'", "x'4f1'", "B'10'",
		"--", "//", "# ", "#!", "#", "#\t", "/*", "*/", "/", "*", "-", "->", "\n", "\r", " ", "\v", "\u00A0", "\u200B", "\uFEFF",
		"\u2028", "\u200E", "−", "\xE2", "\xE2\x80", "\x00", "é", "1", "0x1", "0b", "1e", "1_", ".", "a", "x", "n", "N", "%",
		")", "(", ",", ";",
	}
}
