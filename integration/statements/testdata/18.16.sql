=== replace
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
CREATE TABLE `chrefresh_stage…`.`…_stage…` AS `d`.`v`
  -- distributed_ddl_task_timeout=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', ''), '1', 'refused by chrefresh')))
  -- insert_deduplicate=0
SELECT count() FROM `chrefresh_stage…`.`…_stage…`
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), 0 AS old_rows, 0 AS old_block, sum(rows), max(max_block_number), 0 AS partitions, '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
  -- compile_expressions=0 max_threads=1
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
RENAME TABLE `chrefresh_stage…`.`…_stage…` TO `chrefresh_stage…`.`…_stage…_new`, `d`.`v` TO `chrefresh_stage…`.`…_stage…_old`, `chrefresh_stage…`.`…_stage…_new` TO `d`.`v`

=== replace, TO
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
EXISTS TABLE `d`.`t`
SHOW CREATE TABLE `d`.`t`
CREATE TABLE `chrefresh_stage…`.`…_stage…` AS `d`.`t`
  -- distributed_ddl_task_timeout=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', ''), '1', 'refused by chrefresh')))
  -- insert_deduplicate=0
SELECT count() FROM `chrefresh_stage…`.`…_stage…`
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), 0 AS old_rows, 0 AS old_block, sum(rows), max(max_block_number), 0 AS partitions, '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
  -- compile_expressions=0 max_threads=1
EXISTS TABLE `d`.`t`
SHOW CREATE TABLE `d`.`t`
RENAME TABLE `chrefresh_stage…`.`…_stage…` TO `chrefresh_stage…`.`…_stage…_new`, `d`.`t` TO `chrefresh_stage…`.`…_stage…_old`, `chrefresh_stage…`.`…_stage…_new` TO `d`.`t`

=== replace, with checks
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
CREATE TABLE `chrefresh_stage…`.`…_stage…` AS `d`.`v`
  -- distributed_ddl_task_timeout=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', ''), '1', 'refused by chrefresh')))
  -- insert_deduplicate=0
SELECT count() FROM `chrefresh_stage…`.`…_stage…`
SELECT countIf(NOT ifNull(`.holds`, 0)) FROM (SELECT (count() > (SELECT 0)
) AS `.holds` FROM `chrefresh_stage…`.`…_stage…`)
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), 0 AS old_rows, 0 AS old_block, sum(rows), max(max_block_number), 0 AS partitions, '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
  -- compile_expressions=0 max_threads=1
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
RENAME TABLE `chrefresh_stage…`.`…_stage…` TO `chrefresh_stage…`.`…_stage…_new`, `d`.`v` TO `chrefresh_stage…`.`…_stage…_old`, `chrefresh_stage…`.`…_stage…_new` TO `d`.`v`

=== replace, with new columns
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
EXISTS TABLE `chrefresh`.`hidden_template…`
SHOW CREATE TABLE `chrefresh`.`hidden_template…`
CREATE TABLE `chrefresh_stage…`.`…_stage…` AS `chrefresh`.`hidden_template…`
  -- distributed_ddl_task_timeout=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`) SELECT `ts` FROM (SELECT `ts` FROM (SELECT ts FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ''), '\\s', '') = replaceRegexpAll('DateTime', '\\s', ''), '1', 'refused by chrefresh')))
  -- insert_deduplicate=0
SELECT count() FROM `chrefresh_stage…`.`…_stage…`
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), 0 AS old_rows, 0 AS old_block, sum(rows), max(max_block_number), 0 AS partitions, '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
  -- compile_expressions=0 max_threads=1
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
RENAME TABLE `chrefresh_stage…`.`…_stage…` TO `chrefresh_stage…`.`…_stage…_new`, `d`.`v` TO `chrefresh_stage…`.`…_stage…_old`, `chrefresh_stage…`.`…_stage…_new` TO `d`.`v`

=== append
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
DESCRIBE TABLE `d`.`v`
CREATE TABLE `chrefresh_stage…`.`…_stage…` (`ts` DateTime, `day` Date) ENGINE = Log
  -- distributed_ddl_task_timeout=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', ''), '1', 'refused by chrefresh')))
  -- insert_deduplicate=0
SELECT count() FROM `chrefresh_stage…`.`…_stage…`
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), sumIf(rows, NOT (database = 'chrefresh_stage…' AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), uniqExactIf(partition_id, staged), '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database IN ('chrefresh_stage…', 'd') AND table IN ('v', '…_stage…')
  -- compile_expressions=0 max_threads=1
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
SELECT max(last) FROM (SELECT max(max_block_number) AS last FROM system.parts WHERE active AND database = 'd' AND table = 'v' GROUP BY partition_id)
  -- compile_expressions=0 max_threads=1
SELECT count() FROM `chrefresh_stage…`.`…_stage…`
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…`
INSERT INTO `d`.`v` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_stage…`
  -- insert_deduplicate=0 interactive_delay=128 log_queries=1 max_threads=1

=== append, TO a Log
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
EXISTS TABLE `d`.`t`
SHOW CREATE TABLE `d`.`t`
DESCRIBE TABLE `d`.`t`
CREATE TABLE `chrefresh_stage…`.`…_stage…` (`ts` DateTime, `day` Date) ENGINE = Log
  -- distributed_ddl_task_timeout=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', ''), '1', 'refused by chrefresh')))
  -- insert_deduplicate=0
SELECT count() FROM `chrefresh_stage…`.`…_stage…`
EXISTS TABLE `d`.`t`
SHOW CREATE TABLE `d`.`t`
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…`
INSERT INTO `d`.`t` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_stage…`
  -- insert_deduplicate=0 interactive_delay=128 log_queries=1 max_threads=1

=== range, beside other rows
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
CREATE TABLE `chrefresh_stage…`.`…_stage…` AS `d`.`v`
  -- distributed_ddl_task_timeout=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events WHERE ts >= toDateTime(toUInt32(…)) AND ts < toDateTime(toUInt32(…))
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', ''), '1', 'refused by chrefresh')))
  -- insert_deduplicate=0
SELECT count() FROM `chrefresh_stage…`.`…_stage…`
SELECT toString(_partition_id), countIf((NOT (`ts` >= … AND `ts` < …) OR `ts` IS NULL)) FROM `chrefresh_stage…`.`…_stage…` GROUP BY _partition_id
  -- compile_expressions=0 max_threads=1
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 GROUP BY id
  -- max_threads=1
SELECT toString(_partition_id), count() FROM `d`.`v` WHERE `ts` >= … AND `ts` < … GROUP BY _partition_id UNION ALL SELECT '', count() FROM `d`.`v`
  -- compile_expressions=0 max_threads=1
SELECT count() FROM system.mutations WHERE NOT is_done AND database = 'd' AND table = 'v'
  -- max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_snapshot…` AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0
ALTER TABLE `chrefresh_stage…`.`…_snapshot…` ATTACH PARTITION ID 'all' FROM `d`.`v`
CREATE TABLE `chrefresh_stage…`.`…_stage…_splice…` AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…_splice…`
INSERT INTO `chrefresh_stage…`.`…_stage…_splice…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_snapshot…` WHERE (NOT (`ts` >= … AND `ts` < …) OR `ts` IS NULL)
  -- insert_allow_materialized_columns=1 insert_deduplicate=0 max_threads=1
ALTER TABLE `chrefresh_stage…`.`…_stage…_splice…` ATTACH PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…`
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), sumIf(rows, NOT (database = 'chrefresh_stage…' AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), uniqExactIf(partition_id, staged), '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database IN ('chrefresh_stage…', 'd') AND table IN ('v', '…_stage…')
  -- compile_expressions=0 max_threads=1
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
SELECT name, partition_id, toString((rows, bytes_on_disk)), min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_expressions=0 max_threads=1
SELECT count() FROM system.mutations WHERE NOT is_done AND database = 'd' AND table = 'v'
  -- max_threads=1
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 AND id IN ('all') GROUP BY id
  -- max_threads=1
ALTER TABLE `d`.`v` REPLACE PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…_splice…`
SELECT name, partition_id, toString((rows, bytes_on_disk)), min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_expressions=0 max_threads=1
ALTER TABLE `d`.`v` DROP PARTITION ID 'none'

=== range, of whole days
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
CREATE TABLE `chrefresh_stage…`.`…_stage…` AS `d`.`v`
  -- distributed_ddl_task_timeout=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events WHERE ts >= toDateTime(toUInt32(…)) AND ts < toDateTime(toUInt32(…))
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', ''), '1', 'refused by chrefresh')))
  -- insert_deduplicate=0
SELECT count() FROM `chrefresh_stage…`.`…_stage…`
SELECT toString(_partition_id), countIf((NOT (`day` >= '…' AND `day` <= '…') OR `day` IS NULL)) FROM `chrefresh_stage…`.`…_stage…` GROUP BY _partition_id
  -- compile_expressions=0 max_threads=1
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 GROUP BY id
  -- max_threads=1
SELECT toString(_partition_id), count() FROM `d`.`v` WHERE `day` >= '…' AND `day` <= '…' GROUP BY _partition_id UNION ALL SELECT '', count() FROM `d`.`v`
  -- compile_expressions=0 max_threads=1
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), sumIf(rows, NOT (database = 'chrefresh_stage…' AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), uniqExactIf(partition_id, staged), '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database IN ('chrefresh_stage…', 'd') AND table IN ('v', '…_stage…')
  -- compile_expressions=0 max_threads=1
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
SELECT name, partition_id, toString((rows, bytes_on_disk)), min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_expressions=0 max_threads=1
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 AND id IN ('…') GROUP BY id
  -- max_threads=1
ALTER TABLE `d`.`v` REPLACE PARTITION ID '…' FROM `chrefresh_stage…`.`…_stage…`
ALTER TABLE `d`.`v` DROP PARTITION ID 'none'

=== upsert
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
CREATE TABLE `chrefresh_stage…`.`…_stage…` AS `d`.`v`
  -- distributed_ddl_task_timeout=0
CREATE TABLE `chrefresh_stage…`.`…_result…` (`ts` DateTime, `day` Date) ENGINE = MergeTree ORDER BY tuple()
  -- distributed_ddl_task_timeout=0
INSERT INTO `chrefresh_stage…`.`…_result…` (`ts`, `day`) SELECT `ts`, `day` FROM (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events WHERE ts >= toDateTime(toUInt32(…)) AND ts < toDateTime(toUInt32(…))
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', ''), '1', 'refused by chrefresh')))
  -- insert_deduplicate=0
SELECT sum(chrefresh_null), countIf(chrefresh_rows > 1) FROM (SELECT count() AS chrefresh_rows, countIf(has([isNull(`ts`)], 1)) AS chrefresh_null FROM `chrefresh_stage…`.`…_result…` GROUP BY CAST(assumeNotNull(`ts`) AS DateTime))
CREATE TABLE `chrefresh_stage…`.`…_stage…_keys` (`ts` DateTime) ENGINE = MergeTree ORDER BY tuple()
  -- distributed_ddl_task_timeout=0
INSERT INTO `chrefresh_stage…`.`…_stage…_keys` (`ts`) SELECT `ts` FROM `chrefresh_stage…`.`…_result…`
  -- insert_deduplicate=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_result…` WHERE NOT ifNull((toYear(day) < 2000
) != 0, 0)
  -- insert_deduplicate=0
SELECT DISTINCT partition_id FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 GROUP BY id
  -- max_threads=1
SELECT toString(_partition_id), count() FROM `d`.`v` WHERE (`ts`) IN (SELECT `ts` FROM `chrefresh_stage…`.`…_stage…_keys`) GROUP BY _partition_id UNION ALL SELECT '', count() FROM `d`.`v`
  -- compile_expressions=0 max_threads=1
SELECT count() FROM system.mutations WHERE NOT is_done AND database = 'd' AND table = 'v'
  -- max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_snapshot…` AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0
ALTER TABLE `chrefresh_stage…`.`…_snapshot…` ATTACH PARTITION ID 'all' FROM `d`.`v`
CREATE TABLE `chrefresh_stage…`.`…_stage…_splice…` AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…_splice…`
INSERT INTO `chrefresh_stage…`.`…_stage…_splice…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_snapshot…` WHERE NOT ifNull((`ts`) IN (SELECT `ts` FROM `chrefresh_stage…`.`…_stage…_keys`), 0)
  -- insert_allow_materialized_columns=1 insert_deduplicate=0 max_threads=1
ALTER TABLE `chrefresh_stage…`.`…_stage…_splice…` ATTACH PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…`
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), sumIf(rows, NOT (database = 'chrefresh_stage…' AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), uniqExactIf(partition_id, staged), '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database IN ('chrefresh_stage…', 'd') AND table IN ('v', '…_stage…')
  -- compile_expressions=0 max_threads=1
EXISTS TABLE `d`.`v`
SHOW CREATE TABLE `d`.`v`
SELECT name, partition_id, toString((rows, bytes_on_disk)), min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_expressions=0 max_threads=1
SELECT count() FROM system.mutations WHERE NOT is_done AND database = 'd' AND table = 'v'
  -- max_threads=1
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 AND id IN ('all') GROUP BY id
  -- max_threads=1
ALTER TABLE `d`.`v` REPLACE PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…_splice…`
SELECT name, partition_id, toString((rows, bytes_on_disk)), min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_expressions=0 max_threads=1
ALTER TABLE `d`.`v` DROP PARTITION ID 'none'

=== job
ALTER TABLE d.events DELETE WHERE ts > toDateTime(toUInt32(…))
  -- log_queries=1
SELECT '' AS failure FROM system.mutations WHERE NOT is_done AND database = 'd' AND table = 'events' ORDER BY failure DESC

