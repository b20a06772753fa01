=== replace
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT toInt32(0), database, name, toString(uuid), engine, create_table_query, as_select FROM system.tables WHERE database = 'd' AND name = 'events'
  -- log_queries=0 max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0 max_insert_threads=4
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), 0 AS old_rows, 0 AS old_block, sum(rows), max(max_block_number), 0 AS partitions, '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
EXCHANGE TABLES `chrefresh_stage…`.`…_stage…` AND `d`.`v`
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1

=== replace, TO
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SHOW CREATE TABLE `d`.`t`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT toInt32(0), database, name, toString(uuid), engine, create_table_query, as_select FROM system.tables WHERE database = 'd' AND name = 'events'
  -- log_queries=0 max_threads=1
DESCRIBE TABLE `d`.`t`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
DESCRIBE TABLE `d`.`t`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
CREATE MATERIALIZED VIEW IF NOT EXISTS `chrefresh_stage…`.`…_passage…` TO `d`.`t` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS SELECT defaultValueOfTypeName('DateTime') AS `ts`, defaultValueOfTypeName('Date') AS `day` WHERE 0
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_passage…` (`ts`, `day`) SELECT `ts`, `day` FROM (SELECT defaultValueOfTypeName('DateTime') AS `ts`, defaultValueOfTypeName('Date') AS `day` WHERE 0)
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`t`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0 max_insert_threads=4
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), 0 AS old_rows, 0 AS old_block, sum(rows), max(max_block_number), 0 AS partitions, '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SHOW CREATE TABLE `d`.`t`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
EXCHANGE TABLES `chrefresh_stage…`.`…_stage…` AND `d`.`t`
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1

=== replace, with checks
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT toInt32(0), database, name, toString(uuid), engine, create_table_query, as_select FROM system.tables WHERE database = 'd' AND name = 'events'
  -- log_queries=0 max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0 max_insert_threads=4
SELECT DISTINCT if(alias_to = '', name, alias_to) FROM system.functions WHERE has(arrayMap(n -> lower(n), ['count']), lower(name)) AND (origin = 'SQLUserDefined')
CREATE VIEW `chrefresh_stage…`.`…_query…` (`chrefresh_types` Array(String)) DEFINER = ann SQL SECURITY DEFINER AS (SELECT `chrefresh_types` FROM (SELECT [toTypeName(chrefresh…)] AS chrefresh_types FROM (SELECT *, toUInt8(0) AS chrefresh_n FROM (SELECT `chrefresh_row` AS chrefresh… FROM (SELECT tuple(*) AS chrefresh_row FROM (SELECT 0
)
) LIMIT 0) ORDER BY chrefresh_n WITH FILL FROM 0 TO 1)
) WHERE toUInt8(if(currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')) SETTINGS limit = 0, offset = 0)
  -- distributed_ddl_task_timeout=0 flatten_nested=0
SELECT chrefresh_types FROM `chrefresh_stage…`.`…_query…`
CREATE VIEW `chrefresh_stage…`.`…_query…` (`chrefresh_row` Tuple(UInt8)) DEFINER = ann SQL SECURITY DEFINER AS (SELECT `chrefresh_row` FROM (SELECT tuple(*) AS chrefresh_row FROM (SELECT 0
)
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`chrefresh_row`), ''), '\\s', '') = replaceRegexpAll('Tuple(UInt8)', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- distributed_ddl_task_timeout=0 flatten_nested=0
SELECT countIf(NOT ifNull(`.holds`, 0)) FROM (SELECT (count() > (SELECT untuple(chrefresh_row) FROM (SELECT * FROM `chrefresh_stage…`.`…_query…`))
) AS `.holds` FROM `chrefresh_stage…`.`…_stage…`)
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), 0 AS old_rows, 0 AS old_block, sum(rows), max(max_block_number), 0 AS partitions, '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
EXCHANGE TABLES `chrefresh_stage…`.`…_stage…` AND `d`.`v`
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1

=== replace, with new columns
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT toInt32(0), database, name, toString(uuid), engine, create_table_query, as_select FROM system.tables WHERE database = 'd' AND name = 'events'
  -- log_queries=0 max_threads=1
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'chrefresh' AND name = 'hidden_template…'
  -- max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `chrefresh`.`hidden_template…`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime) DEFINER = ann SQL SECURITY DEFINER AS (SELECT `ts` FROM (SELECT ts FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ''), '\\s', '') = replaceRegexpAll('DateTime', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`) SELECT `ts` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0 max_insert_threads=4
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), 0 AS old_rows, 0 AS old_block, sum(rows), max(max_block_number), 0 AS partitions, '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
ALTER TABLE `chrefresh_stage…`.`…_stage…` MODIFY COMMENT ''
EXCHANGE TABLES `chrefresh_stage…`.`…_stage…` AND `d`.`v`
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1

=== append
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1
SELECT toInt32(0), database, name, toString(uuid), engine, create_table_query, as_select FROM system.tables WHERE database = 'd' AND name = 'events'
  -- log_queries=0 max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), sumIf(rows, NOT (database = 'chrefresh_stage…' AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), uniqExactIf(partition_id, staged), maxIf(concat(partition_id, ' ', hash_of_all_files), staged) FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database IN ('chrefresh_stage…', 'd') AND table IN ('v', '…_stage…')
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1
SELECT partition_id, sum(staged) AS parts, sum(rows) FROM (SELECT partition_id, 1 AS staged, toUInt64(0) AS rows FROM (SELECT partition_id FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…') UNION ALL SELECT partition_id, 0, rows FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'd' AND table = 'v') GROUP BY partition_id HAVING parts > 0
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
ALTER TABLE `chrefresh`.`witness…` MODIFY COMMENT '…'
ALTER TABLE `chrefresh_stage…`.`…_stage…` MOVE PARTITION ID '…' TO TABLE `d`.`v`, MOVE PARTITION ID '…' TO TABLE `d`.`v`
  -- max_partition_size_to_drop=0

=== append, TO a Log
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 't'
  -- max_threads=1
SELECT toInt32(0), database, name, toString(uuid), engine, create_table_query, as_select FROM system.tables WHERE database = 'd' AND name = 'events'
  -- log_queries=0 max_threads=1
DESCRIBE TABLE `d`.`t`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
CREATE TABLE `chrefresh_stage…`.`…_stage…` (`ts` DateTime, `day` Date) ENGINE = Log
  -- distributed_ddl_task_timeout=0 flatten_nested=0
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 't'
  -- max_threads=1
ALTER TABLE `chrefresh`.`witness…` MODIFY COMMENT '…'
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
CREATE MATERIALIZED VIEW IF NOT EXISTS `chrefresh_stage…`.`…_passage…` TO `chrefresh_stage…`.`…_stage…` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS SELECT defaultValueOfTypeName('DateTime') AS `ts`, defaultValueOfTypeName('Date') AS `day` WHERE 0
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_passage…` (`ts`, `day`) SELECT `ts`, `day` FROM (SELECT defaultValueOfTypeName('DateTime') AS `ts`, defaultValueOfTypeName('Date') AS `day` WHERE 0)
DESCRIBE TABLE `d`.`t`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
CREATE MATERIALIZED VIEW IF NOT EXISTS `chrefresh_stage…`.`…_stage…_passage` TO `d`.`t` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS SELECT defaultValueOfTypeName('DateTime') AS `ts`, defaultValueOfTypeName('Date') AS `day` WHERE 0
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…_passage` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_stage…`
  -- insert_deduplicate=1 insert_deduplication_token=…_stage… interactive_delay=2000000000000 log_queries=1 log_queries_min_query_duration_ms=0 log_queries_min_type=QUERY_START log_queries_probability=1 max_insert_threads=1 max_threads=1

=== range, beside other rows
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT toInt32(0), database, name, toString(uuid), engine, create_table_query, as_select FROM system.tables WHERE database = 'd' AND name = 'events'
  -- log_queries=0 max_threads=1
SELECT name FROM system.detached_parts WHERE reason = '' AND database = 'd' AND table = 'v'
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events WHERE (ts >= toDateTime(toUInt32(…))) AND (ts < toDateTime64(toUInt32(…), 0))
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- distributed_ddl_task_timeout=0 flatten_nested=0
CREATE TABLE `chrefresh_stage…`.`…_stage…_twin…_base` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
CREATE TABLE `chrefresh_stage…`.`…_stage…_twin…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…_base` MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0
SELECT toString(_partition_id), countIf((NOT (`ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0)) OR `ts` IS NULL)) FROM `chrefresh_stage…`.`…_stage…` GROUP BY _partition_id
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…_base` ATTACH PARTITION ID 'all' FROM `d`.`v`
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'chrefresh_stage…' AND table = '…_stage…_twin…_base'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT toString(_partition_id), count() FROM `chrefresh_stage…`.`…_stage…_twin…_base` WHERE `ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0) GROUP BY _partition_id UNION ALL SELECT '', count() FROM `chrefresh_stage…`.`…_stage…_twin…_base`
  -- apply_deleted_mask=0 compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_others…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
ALTER TABLE `chrefresh_stage…`.`…_others…` MODIFY SETTING fsync_after_insert = 1, max_bytes_to_merge_at_max_space_in_pool = 0
DESCRIBE TABLE `chrefresh_stage…`.`…_others…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
INSERT INTO `chrefresh_stage…`.`…_others…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_stage…_twin…_base` WHERE (NOT (`ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0)) OR `ts` IS NULL) AND _partition_id IN ('all')
  -- insert_allow_materialized_columns=1 insert_deduplicate=0 max_insert_threads=1 max_partitions_per_insert_block=0 max_threads=1 parts_to_delay_insert=… parts_to_throw_insert=…
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…` ATTACH PARTITION ID 'all' FROM `chrefresh_stage…`.`…_others…`
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…` ATTACH PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…`
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'chrefresh_stage…' AND table = '…_stage…_twin…'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), sumIf(rows, NOT (database = 'chrefresh_stage…' AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), uniqExactIf(partition_id, staged), maxIf(concat(partition_id, ' ', hash_of_all_files), staged) FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database IN ('chrefresh_stage…', 'd') AND table IN ('v', '…_stage…')
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SYSTEM STOP MERGES `d`.`v`
SELECT count() FROM system.asynchronous_inserts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'd' AND table = 'v'
  -- max_threads=1
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
EXCHANGE TABLES `chrefresh_stage…`.`…_stage…_twin…` AND `d`.`v`
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'chrefresh_stage…' AND name = '…_stage…_twin…'
  -- max_threads=1
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…` MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0
SELECT assumeNotNull((SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'chrefresh_stage…' AND table = '…_stage…_twin…')), assumeNotNull((SELECT count() FROM system.asynchronous_inserts WHERE database = 'd' AND table = 'v' AND first_update <= now64(6) - toInterval…))), assumeNotNull((SELECT toUInt64(sum(value)) FROM system.metrics WHERE metric IN ('BackgroundBufferFlushSchedulePoolTask', 'BackgroundMessageBrokerSchedulePoolTask', 'BackgroundDistributedSchedulePoolTask', 'StorageBufferFlushThreadsActive', 'AsynchronousInsertThreadsScheduled'))) + countIf(NOT (query_kind IN ('Select', 'Show', 'Describe', 'Explain') OR user = 'default' AND startsWith(query_id, 'chrefresh:') AND NOT endsWith(query_id, ':decisive') AS reads)), countIf(reads) FROM system.processes WHERE … AND query_kind != 'Drop' AND query_id != queryID()
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'chrefresh_stage…' AND table = '…_stage…_twin…'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT create_table_query FROM system.tables WHERE database IN ('chrefresh_stage…', 'chrefresh_stage…') AND name IN ('…_stage…_twin…', '…_stage…_twin…_base')
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT name FROM system.detached_parts WHERE reason = '' AND database = 'chrefresh_stage…' AND table = '…_stage…_twin…'

=== range, of whole days
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT toInt32(0), database, name, toString(uuid), engine, create_table_query, as_select FROM system.tables WHERE database = 'd' AND name = 'events'
  -- log_queries=0 max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events WHERE (ts >= toDateTime(toUInt32(…))) AND (ts < toDateTime64(toUInt32(…), 0))
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
SELECT toString(_partition_id), countIf((NOT (`day` >= '…' AND `day` <= '…') OR `day` IS NULL)) FROM `chrefresh_stage…`.`…_stage…` GROUP BY _partition_id
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 GROUP BY id
  -- max_threads=1
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), sumIf(rows, NOT (database = 'chrefresh_stage…' AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), uniqExactIf(partition_id, staged), maxIf(concat(partition_id, ' ', hash_of_all_files), staged) FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database IN ('chrefresh_stage…', 'd') AND table IN ('v', '…_stage…')
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
ALTER TABLE `d`.`v` REPLACE PARTITION ID '…' FROM `chrefresh_stage…`.`…_stage…`, REPLACE PARTITION ID '…' FROM `chrefresh_stage…`.`…_stage…`
  -- max_partition_size_to_drop=0
ALTER TABLE `d`.`v` DROP PARTITION ID 'none'
  -- max_partition_size_to_drop=0

=== range, keeping a version
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT toInt32(0), database, name, toString(uuid), engine, create_table_query, as_select FROM system.tables WHERE database = 'd' AND name = 'events'
  -- log_queries=0 max_threads=1
SELECT name FROM system.detached_parts WHERE reason = '' AND database = 'd' AND table = 'v'
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events WHERE (ts >= toDateTime(toUInt32(…))) AND (ts < toDateTime64(toUInt32(…), 0))
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- distributed_ddl_task_timeout=0 flatten_nested=0
CREATE TABLE `chrefresh_stage…`.`…_stage…_twin…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
CREATE TABLE `chrefresh_stage…`.`…_stage…_twin…_base` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…_base` MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT toString(_partition_id), countIf((NOT (`ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0)) OR `ts` IS NULL)) FROM `chrefresh_stage…`.`…_stage…` GROUP BY _partition_id
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…_base` ATTACH PARTITION ID 'all' FROM `d`.`v`
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'chrefresh_stage…' AND table = '…_stage…_twin…_base'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT toString(_partition_id), count() FROM `chrefresh_stage…`.`…_stage…_twin…_base` WHERE `ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0) GROUP BY _partition_id UNION ALL SELECT '', count() FROM `chrefresh_stage…`.`…_stage…_twin…_base`
  -- apply_deleted_mask=0 compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_others…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
ALTER TABLE `chrefresh_stage…`.`…_others…` MODIFY SETTING fsync_after_insert = 1, max_bytes_to_merge_at_max_space_in_pool = 0
DESCRIBE TABLE `chrefresh_stage…`.`…_others…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
INSERT INTO `chrefresh_stage…`.`…_others…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_stage…_twin…_base` WHERE (NOT (`ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0)) OR `ts` IS NULL) AND _partition_id IN ('all')
  -- insert_allow_materialized_columns=1 insert_deduplicate=0 max_insert_threads=1 max_partitions_per_insert_block=0 max_threads=1 parts_to_delay_insert=… parts_to_throw_insert=…
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…` ATTACH PARTITION ID 'all' FROM `chrefresh_stage…`.`…_others…`
CREATE TABLE `chrefresh_stage…`.`…_version…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
SELECT enabledRoles()
  -- log_queries=0 max_threads=1
CREATE ROW POLICY OR REPLACE chrefresh_own ON `chrefresh_stage…`.`…_version…`, chrefresh_own ON `chrefresh_stage…`.`…_version…` USING 1 TO `default`
CREATE ROW POLICY OR REPLACE chrefresh… ON `chrefresh_stage…`.`…_version…`, chrefresh… ON `chrefresh_stage…`.`…_version…` AS RESTRICTIVE USING (throwIf(1, 'Only the account of chrefresh may read this table')
) TO ALL EXCEPT `default`
CREATE ROW POLICY OR REPLACE chrefresh… ON `chrefresh_stage…`.`…_version…`, chrefresh… ON `chrefresh_stage…`.`…_version…` AS PERMISSIVE USING (1
) TO ALL EXCEPT `default`
SELECT DISTINCT partition_id FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'd' AND table = 'v'
ALTER TABLE `chrefresh_stage…`.`…_version…` ATTACH PARTITION ID 'all' FROM `d`.`v`
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…` ATTACH PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…`
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'chrefresh_stage…' AND table = '…_stage…_twin…'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), sumIf(rows, NOT (database = 'chrefresh_stage…' AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), uniqExactIf(partition_id, staged), maxIf(concat(partition_id, ' ', hash_of_all_files), staged) FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database IN ('chrefresh_stage…', 'd') AND table IN ('v', '…_stage…')
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SYSTEM STOP MERGES `d`.`v`
SELECT count() FROM system.asynchronous_inserts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'd' AND table = 'v'
  -- max_threads=1
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
EXCHANGE TABLES `chrefresh_stage…`.`…_stage…_twin…` AND `d`.`v`
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'chrefresh_stage…' AND name = '…_stage…_twin…'
  -- max_threads=1
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…` MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0
SELECT assumeNotNull((SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'chrefresh_stage…' AND table = '…_stage…_twin…')), assumeNotNull((SELECT count() FROM system.asynchronous_inserts WHERE database = 'd' AND table = 'v' AND first_update <= now64(6) - toInterval…))), assumeNotNull((SELECT toUInt64(sum(value)) FROM system.metrics WHERE metric IN ('BackgroundBufferFlushSchedulePoolTask', 'BackgroundMessageBrokerSchedulePoolTask', 'BackgroundDistributedSchedulePoolTask', 'StorageBufferFlushThreadsActive', 'AsynchronousInsertThreadsScheduled'))) + countIf(NOT (query_kind IN ('Select', 'Show', 'Describe', 'Explain') OR user = 'default' AND startsWith(query_id, 'chrefresh:') AND NOT endsWith(query_id, ':decisive') AS reads)), countIf(reads) FROM system.processes WHERE … AND query_kind != 'Drop' AND query_id != queryID()
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'chrefresh_stage…' AND table = '…_stage…_twin…'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT create_table_query FROM system.tables WHERE database IN ('chrefresh_stage…', 'chrefresh_stage…') AND name IN ('…_stage…_twin…', '…_stage…_twin…_base')
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT name FROM system.detached_parts WHERE reason = '' AND database = 'chrefresh_stage…' AND table = '…_stage…_twin…'

=== upsert
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT toInt32(0), database, name, toString(uuid), engine, create_table_query, as_select FROM system.tables WHERE database = 'd' AND name = 'events'
  -- log_queries=0 max_threads=1
SELECT name FROM system.detached_parts WHERE reason = '' AND database = 'd' AND table = 'v'
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE TABLE `chrefresh_stage…`.`…_result…` (`ts` DateTime, `day` Date) ENGINE = MergeTree ORDER BY tuple()
  -- distributed_ddl_task_timeout=0 flatten_nested=0
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events WHERE (ts >= toDateTime(toUInt32(…))) AND (ts < toDateTime64(toUInt32(…), 0))
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_result…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
SELECT sum(chrefresh_null), countIf(chrefresh_rows > 1) FROM (SELECT count() AS chrefresh_rows, countIf(has([isNull(`ts`)], 1)) AS chrefresh_null FROM `chrefresh_stage…`.`…_result…` GROUP BY CAST(assumeNotNull(`ts`) AS DateTime))
CREATE TABLE `chrefresh_stage…`.`…_stage…_keys` (`ts` DateTime) ENGINE = MergeTree ORDER BY tuple() SETTINGS fsync_after_insert = 1
  -- distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…_keys` (`ts`) SELECT `ts` FROM `chrefresh_stage…`.`…_result…`
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
SELECT DISTINCT if(alias_to = '', name, alias_to) FROM system.functions WHERE has(arrayMap(n -> lower(n), ['toYear']), lower(name)) AND (origin = 'SQLUserDefined')
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_result…` WHERE NOT ifNull((toYear(day) < 2000
) != 0, 0)
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
SELECT DISTINCT partition_id FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
CREATE TABLE `chrefresh_stage…`.`…_stage…_twin…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
CREATE TABLE `chrefresh_stage…`.`…_stage…_twin…_base` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…_base` MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…_base` ATTACH PARTITION ID 'all' FROM `d`.`v`
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'chrefresh_stage…' AND table = '…_stage…_twin…_base'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT toString(_partition_id), count() FROM `chrefresh_stage…`.`…_stage…_twin…_base` WHERE (`ts`) IN (SELECT `ts` FROM `chrefresh_stage…`.`…_stage…_keys`) GROUP BY _partition_id UNION ALL SELECT '', count() FROM `chrefresh_stage…`.`…_stage…_twin…_base`
  -- apply_deleted_mask=0 compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_others…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- distributed_ddl_task_timeout=0 flatten_nested=0
ALTER TABLE `chrefresh_stage…`.`…_others…` MODIFY SETTING fsync_after_insert = 1, max_bytes_to_merge_at_max_space_in_pool = 0
DESCRIBE TABLE `chrefresh_stage…`.`…_others…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
INSERT INTO `chrefresh_stage…`.`…_others…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_stage…_twin…_base` WHERE NOT ifNull((`ts`) IN (SELECT `ts` FROM `chrefresh_stage…`.`…_stage…_keys`), 0) AND _partition_id IN ('all')
  -- insert_allow_materialized_columns=1 insert_deduplicate=0 max_insert_threads=1 max_partitions_per_insert_block=0 max_threads=1 parts_to_delay_insert=… parts_to_throw_insert=…
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…` ATTACH PARTITION ID 'all' FROM `chrefresh_stage…`.`…_others…`
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…` ATTACH PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…`
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'chrefresh_stage…' AND table = '…_stage…_twin…'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), sumIf(rows, NOT (database = 'chrefresh_stage…' AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), uniqExactIf(partition_id, staged), maxIf(concat(partition_id, ' ', hash_of_all_files), staged) FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database IN ('chrefresh_stage…', 'd') AND table IN ('v', '…_stage…')
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SYSTEM STOP MERGES `d`.`v`
SELECT count() FROM system.asynchronous_inserts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'd' AND table = 'v'
  -- max_threads=1
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
EXCHANGE TABLES `chrefresh_stage…`.`…_stage…_twin…` AND `d`.`v`
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'chrefresh_stage…' AND name = '…_stage…_twin…'
  -- max_threads=1
ALTER TABLE `chrefresh_stage…`.`…_stage…_twin…` MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0
SELECT assumeNotNull((SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'chrefresh_stage…' AND table = '…_stage…_twin…')), assumeNotNull((SELECT count() FROM system.asynchronous_inserts WHERE database = 'd' AND table = 'v' AND first_update <= now64(6) - toInterval…))), assumeNotNull((SELECT toUInt64(sum(value)) FROM system.metrics WHERE metric IN ('BackgroundBufferFlushSchedulePoolTask', 'BackgroundMessageBrokerSchedulePoolTask', 'BackgroundDistributedSchedulePoolTask', 'StorageBufferFlushThreadsActive', 'AsynchronousInsertThreadsScheduled'))) + countIf(NOT (query_kind IN ('Select', 'Show', 'Describe', 'Explain') OR user = 'default' AND startsWith(query_id, 'chrefresh:') AND NOT endsWith(query_id, ':decisive') AS reads)), countIf(reads) FROM system.processes WHERE … AND query_kind != 'Drop' AND query_id != queryID()
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'chrefresh_stage…' AND table = '…_stage…_twin…'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT create_table_query FROM system.tables WHERE database IN ('chrefresh_stage…', 'chrefresh_stage…') AND name IN ('…_stage…_twin…', '…_stage…_twin…_base')
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT name FROM system.detached_parts WHERE reason = '' AND database = 'chrefresh_stage…' AND table = '…_stage…_twin…'

=== rollback
SELECT database, name, toString(uuid) FROM system.tables WHERE database = 'd' AND name IN ('v', 'v')
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1
DESCRIBE TABLE `chrefresh_stage…`.`…_version…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
DESCRIBE TABLE `d`.`v`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
EXCHANGE TABLES `chrefresh_stage…`.`…_version…` AND `d`.`v`
SELECT database, name, toString(uuid) FROM system.tables WHERE database = 'd' AND name IN ('v', 'v')
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1

=== job
ALTER TABLE `chrefresh`.`witness…` MODIFY COMMENT '…'
CREATE TABLE `chrefresh`.`witness…` (none UInt8) ENGINE = Null COMMENT '…'
ALTER TABLE d.events DELETE WHERE ts > toDateTime64(toUInt32(…), 0)
  -- alter_sync=2 distributed_foreground_insert=1 lightweight_deletes_sync=2 log_queries=1 log_queries_min_query_duration_ms=0 log_queries_min_type=QUERY_START log_queries_probability=1 mutations_sync=2
SELECT latest_fail_reason AS failure FROM system.mutations WHERE NOT is_done AND database = 'd' AND table = 'events' ORDER BY failure DESC

