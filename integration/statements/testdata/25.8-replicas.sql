=== replace
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'events'
  -- max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v` ENGINE = MergeTree() ORDER BY ts SETTINGS index_granularity = 8192
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = default SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0 max_insert_threads=4
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), 0 AS old_rows, 0 AS old_block, sum(rows), max(max_block_number), 0 AS partitions, '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
ALTER TABLE `d`.`v` REPLACE PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…`
  -- alter_sync=1 max_partition_size_to_drop=0

=== replace, TO
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'events'
  -- max_threads=1
SHOW CREATE TABLE `d`.`t`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`t` ENGINE = MergeTree() PARTITION BY day ORDER BY ts SETTINGS index_granularity = 8192
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = default SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0 max_insert_threads=4
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), 0 AS old_rows, 0 AS old_block, sum(rows), max(max_block_number), 0 AS partitions, '' FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SHOW CREATE TABLE `d`.`t`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT DISTINCT partition_id FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 't' AND active AND rows > 0 GROUP BY id
  -- max_threads=1
ALTER TABLE `d`.`t` REPLACE PARTITION ID '…' FROM `chrefresh_stage…`.`…_stage…`, REPLACE PARTITION ID '…' FROM `chrefresh_stage…`.`…_stage…`
  -- alter_sync=1 max_partition_size_to_drop=0

=== append
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'events'
  -- max_threads=1
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1
DESCRIBE TABLE `d`.`v`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
CREATE TABLE `chrefresh_stage…`.`…_stage…` (`ts` DateTime, `day` Date) ENGINE = Log
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = default SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), sumIf(rows, NOT (database = 'chrefresh_stage…' AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), uniqExactIf(partition_id, staged), maxIf(concat(partition_id, ' ', hash_of_all_files), staged) FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database IN ('chrefresh_stage…', 'd') AND table IN ('v', '…_stage…')
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1
SELECT sum(last + 1) FROM (SELECT max(max_block_number) AS last FROM system.parts WHERE active AND database = 'd' AND table = 'v' GROUP BY partition_id)
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT count() FROM `chrefresh_stage…`.`…_stage…`
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
CREATE MATERIALIZED VIEW IF NOT EXISTS `chrefresh_stage…`.`…_stage…_passage` TO `d`.`v` (`ts` DateTime, `day` Date) DEFINER = default SQL SECURITY DEFINER AS SELECT defaultValueOfTypeName('DateTime') AS `ts`, defaultValueOfTypeName('Date') AS `day` WHERE 0
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…_passage` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_stage…`
  -- insert_deduplicate=1 insert_deduplication_token=…_stage… interactive_delay=2000000000000 log_queries=1 log_queries_min_query_duration_ms=0 log_queries_min_type=QUERY_START log_queries_probability=1 max_insert_threads=1 max_threads=1

=== range, beside other rows
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'events'
  -- max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v` ENGINE = MergeTree() ORDER BY ts SETTINGS index_granularity = 8192
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = default SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events WHERE (ts >= toDateTime(toUInt32(…))) AND (ts < toDateTime64(toUInt32(…), 0))
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
SELECT toString(_partition_id), countIf((NOT (`ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0)) OR `ts` IS NULL)) FROM `chrefresh_stage…`.`…_stage…` GROUP BY _partition_id
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 GROUP BY id
  -- max_threads=1
SELECT toString(_partition_id), count() FROM `d`.`v` WHERE `ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0) GROUP BY _partition_id UNION ALL SELECT '', count() FROM `d`.`v`
  -- apply_deleted_mask=0 apply_patch_parts=0 compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'd' AND table = 'v' AND splitByChar('_', part)[1] IN ('all')
  -- max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_snapshot…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
ALTER TABLE `chrefresh_stage…`.`…_snapshot…` ATTACH PARTITION ID 'all' FROM `d`.`v`
CREATE TABLE `chrefresh_stage…`.`…_stage…_splice…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
ALTER TABLE `chrefresh_stage…`.`…_stage…_splice…` MODIFY SETTING fsync_after_insert = 1, max_bytes_to_merge_at_max_space_in_pool = 0
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…_splice…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
INSERT INTO `chrefresh_stage…`.`…_stage…_splice…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_snapshot…` WHERE (NOT (`ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0)) OR `ts` IS NULL)
  -- insert_allow_materialized_columns=1 insert_deduplicate=0 max_insert_threads=1 max_partitions_per_insert_block=0 max_threads=1 parts_to_delay_insert=… parts_to_throw_insert=…
ALTER TABLE `chrefresh_stage…`.`…_stage…_splice…` ATTACH PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…`
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), sumIf(rows, NOT (database = 'chrefresh_stage…' AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), uniqExactIf(partition_id, staged), maxIf(concat(partition_id, ' ', hash_of_all_files), staged) FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database IN ('chrefresh_stage…', 'd') AND table IN ('v', '…_stage…')
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'd' AND table = 'v' AND splitByChar('_', part)[1] IN ('all')
  -- max_threads=1
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 AND id IN ('all') GROUP BY id
  -- max_threads=1
ALTER TABLE `d`.`v` REPLACE PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…_splice…`
  -- alter_sync=1 max_partition_size_to_drop=0
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1

=== upsert
SELECT name FROM system.settings WHERE changed
  -- log_queries=0
SELECT short_name, database, table, ifNull(select_filter, '') AS filter, is_restrictive, apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE filter != '' AND database IN ('d') ORDER BY name
  -- log_queries=0 max_threads=1
SELECT name, value, locked, low, high, changed, roles, home FROM `chrefresh`.`hidden_profile…_of_d.v` WHERE changed OR locked OR low != '' OR high != '' OR name IN ('readonly')
  -- log_queries=0
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'events'
  -- max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v` ENGINE = MergeTree() ORDER BY ts SETTINGS index_granularity = 8192
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE TABLE `chrefresh_stage…`.`…_result…` (`ts` DateTime, `day` Date) ENGINE = MergeTree ORDER BY tuple()
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
CREATE VIEW `chrefresh_stage…`.`…_query…` (`ts` DateTime, `day` Date) DEFINER = default SQL SECURITY DEFINER AS (SELECT `ts`, `day` FROM (SELECT ts, day FROM d.events WHERE (ts >= toDateTime(toUInt32(…))) AND (ts < toDateTime64(toUInt32(…), 0))
) WHERE toUInt8(if(replaceRegexpAll(concat(toTypeName(`ts`), ';', toTypeName(`day`), ''), '\\s', '') = replaceRegexpAll('DateTime;Date', '\\s', '') AND currentUser() = 'default' AND initialQueryID() = 'chrefresh:d.v:…', '1', 'refused by chrefresh')))
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_result…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_query…`
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
SELECT sum(chrefresh_null), countIf(chrefresh_rows > 1) FROM (SELECT count() AS chrefresh_rows, countIf(has([isNull(`ts`)], 1)) AS chrefresh_null FROM `chrefresh_stage…`.`…_result…` GROUP BY CAST(assumeNotNull(`ts`) AS DateTime))
CREATE TABLE `chrefresh_stage…`.`…_stage…_keys` (`ts` DateTime) ENGINE = MergeTree ORDER BY tuple() SETTINGS fsync_after_insert = 1
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…_keys` (`ts`) SELECT `ts` FROM `chrefresh_stage…`.`…_result…`
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_result…` WHERE NOT ifNull((toYear(day) < 2000
) != 0, 0)
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
SELECT DISTINCT partition_id FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database = 'chrefresh_stage…' AND table = '…_stage…'
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 GROUP BY id
  -- max_threads=1
SELECT toString(_partition_id), count() FROM `d`.`v` WHERE (`ts`) IN (SELECT `ts` FROM `chrefresh_stage…`.`…_stage…_keys`) GROUP BY _partition_id UNION ALL SELECT '', count() FROM `d`.`v`
  -- apply_deleted_mask=0 apply_patch_parts=0 compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'd' AND table = 'v' AND splitByChar('_', part)[1] IN ('all')
  -- max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_snapshot…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
ALTER TABLE `chrefresh_stage…`.`…_snapshot…` ATTACH PARTITION ID 'all' FROM `d`.`v`
CREATE TABLE `chrefresh_stage…`.`…_stage…_splice…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- database_replicated_allow_explicit_uuid=1 distributed_ddl_task_timeout=0 flatten_nested=0
ALTER TABLE `chrefresh_stage…`.`…_stage…_splice…` MODIFY SETTING fsync_after_insert = 1, max_bytes_to_merge_at_max_space_in_pool = 0
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…_splice…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
INSERT INTO `chrefresh_stage…`.`…_stage…_splice…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_snapshot…` WHERE NOT ifNull((`ts`) IN (SELECT `ts` FROM `chrefresh_stage…`.`…_stage…_keys`), 0)
  -- insert_allow_materialized_columns=1 insert_deduplicate=0 max_insert_threads=1 max_partitions_per_insert_block=0 max_threads=1 parts_to_delay_insert=… parts_to_throw_insert=…
ALTER TABLE `chrefresh_stage…`.`…_stage…_splice…` ATTACH PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…`
SELECT assumeNotNull((SELECT min(id) FROM `chrefresh`.`boot`)), sumIf(rows, NOT (database = 'chrefresh_stage…' AS staged)), maxIf(max_block_number, NOT staged), sumIf(rows, staged), maxIf(max_block_number, staged), uniqExactIf(partition_id, staged), maxIf(concat(partition_id, ' ', hash_of_all_files), staged) FROM system.parts WHERE active AND rows > 0 AND NOT startsWith(partition_id, 'patch-') AND database IN ('chrefresh_stage…', 'd') AND table IN ('v', '…_stage…')
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1
SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'd' AND table = 'v' AND splitByChar('_', part)[1] IN ('all')
  -- max_threads=1
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 AND id IN ('all') GROUP BY id
  -- max_threads=1
ALTER TABLE `d`.`v` REPLACE PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…_splice…`
  -- alter_sync=1 max_partition_size_to_drop=0
SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, data_version, rows, active, 0 FROM system.parts WHERE database = 'd' AND table = 'v'
  -- compile_aggregate_expressions=0 compile_expressions=0 compile_sort_description=0 max_threads=1

