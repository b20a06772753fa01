=== replace
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh`.`hidden_query…`
  -- insert_deduplicate=0
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
EXCHANGE TABLES `chrefresh_stage…`.`…_stage…` AND `d`.`v`

=== replace, TO
SELECT database, name, toString(uuid) FROM system.tables WHERE database = 'd' AND name IN ('v')
SHOW CREATE TABLE `d`.`t`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
DESCRIBE TABLE `d`.`t`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
DESCRIBE TABLE `d`.`t`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
CREATE MATERIALIZED VIEW IF NOT EXISTS `chrefresh_stage…`.`…_passage…` TO `d`.`t` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS SELECT defaultValueOfTypeName('DateTime') AS `ts`, defaultValueOfTypeName('Date') AS `day` WHERE 0
  -- flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_passage…` (`ts`, `day`) SELECT `ts`, `day` FROM (SELECT defaultValueOfTypeName('DateTime') AS `ts`, defaultValueOfTypeName('Date') AS `day` WHERE 0)
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`t`
  -- flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh`.`hidden_query…`
  -- insert_deduplicate=0
SHOW CREATE TABLE `d`.`t`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
EXCHANGE TABLES `chrefresh_stage…`.`…_stage…` AND `d`.`t`

=== replace, with checks
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh`.`hidden_query…`
  -- insert_deduplicate=0
SELECT DISTINCT if(alias_to = '', name, alias_to) FROM system.functions WHERE has(arrayMap(n -> lower(n), ['count']), lower(name)) AND (origin = 'SQLUserDefined')
SELECT countIf(NOT ifNull(`.holds`, 0)) FROM (SELECT (count() > (SELECT untuple(chrefresh_row) FROM (SELECT * FROM `chrefresh`.`hidden_check…`))
) AS `.holds` FROM `chrefresh_stage…`.`…_stage…`)
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
EXCHANGE TABLES `chrefresh_stage…`.`…_stage…` AND `d`.`v`

=== replace, with new columns
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'chrefresh' AND name = 'hidden_template…'
  -- max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `chrefresh`.`hidden_template…`
  -- flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`) SELECT `ts` FROM `chrefresh`.`hidden_query…`
  -- insert_deduplicate=0
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
ALTER TABLE `chrefresh_stage…`.`…_stage…` MODIFY COMMENT ''
EXCHANGE TABLES `chrefresh_stage…`.`…_stage…` AND `d`.`v`

=== append
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh`.`hidden_query…`
  -- insert_deduplicate=0
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1
SELECT partition_id, toInt64(count()) FROM system.parts WHERE active AND rows > 0 AND database = 'chrefresh_stage…' AND table = '…_stage…' GROUP BY partition_id UNION ALL SELECT '', max(max_block_number) FROM system.parts WHERE active AND database = 'd' AND table = 'v'
  -- max_threads=1
ALTER TABLE `chrefresh_stage…`.`…_stage…` MOVE PARTITION ID '…' TO TABLE `d`.`v`, MOVE PARTITION ID '…' TO TABLE `d`.`v`
  -- max_partition_size_to_drop=0

=== append, TO a Log
SELECT database, name, toString(uuid) FROM system.tables WHERE database = 'd' AND name IN ('v')
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 't'
  -- max_threads=1
DESCRIBE TABLE `d`.`t`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
CREATE TABLE `chrefresh_stage…`.`…_stage…` (`ts` DateTime, `day` Date) ENGINE = Log
  -- flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh`.`hidden_query…`
  -- insert_deduplicate=0
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 't'
  -- max_threads=1
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
CREATE MATERIALIZED VIEW IF NOT EXISTS `chrefresh_stage…`.`…_passage…` TO `chrefresh_stage…`.`…_stage…` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS SELECT defaultValueOfTypeName('DateTime') AS `ts`, defaultValueOfTypeName('Date') AS `day` WHERE 0
  -- flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_passage…` (`ts`, `day`) SELECT `ts`, `day` FROM (SELECT defaultValueOfTypeName('DateTime') AS `ts`, defaultValueOfTypeName('Date') AS `day` WHERE 0)
DESCRIBE TABLE `d`.`t`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
CREATE MATERIALIZED VIEW IF NOT EXISTS `chrefresh_stage…`.`…_stage…_passage` TO `d`.`t` (`ts` DateTime, `day` Date) DEFINER = ann SQL SECURITY DEFINER AS SELECT defaultValueOfTypeName('DateTime') AS `ts`, defaultValueOfTypeName('Date') AS `day` WHERE 0
  -- flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…_passage` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_stage…`
  -- insert_deduplicate=1 insert_deduplication_token=…_stage… max_insert_threads=1 max_threads=1

=== range, beside other rows
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh`.`hidden_query…`
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
SELECT toString(_partition_id), countIf((NOT (`ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0)) OR `ts` IS NULL)) FROM `chrefresh_stage…`.`…_stage…` GROUP BY _partition_id
  -- max_threads=1
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 GROUP BY id
  -- max_threads=1
SELECT toString(_partition_id), count() FROM `d`.`v` WHERE `ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0) GROUP BY _partition_id UNION ALL SELECT '', count() FROM `d`.`v`
  -- apply_deleted_mask=0 max_threads=1
SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'd' AND table = 'v' AND splitByChar('_', part)[1] IN ('all')
  -- max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_snapshot…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- flatten_nested=0
ALTER TABLE `chrefresh_stage…`.`…_snapshot…` ATTACH PARTITION ID 'all' FROM `d`.`v`
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
CREATE TABLE `chrefresh_stage…`.`…_stage…_splice…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…_splice…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_snapshot…` WHERE (NOT (`ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0)) OR `ts` IS NULL)
  -- insert_allow_materialized_columns=1 insert_deduplicate=0 max_insert_threads=1 max_partitions_per_insert_block=0 max_threads=1
ALTER TABLE `chrefresh_stage…`.`…_stage…_splice…` MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0
ALTER TABLE `chrefresh_stage…`.`…_stage…_splice…` ATTACH PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…`
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'd' AND table = 'v' AND splitByChar('_', part)[1] IN ('all')
  -- max_threads=1
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 AND id IN ('all') GROUP BY id
  -- max_threads=1
ALTER TABLE `d`.`v` REPLACE PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…_splice…`, DROP PARTITION ID 'none'
  -- max_partition_size_to_drop=0

=== range, of whole days
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh`.`hidden_query…`
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
SELECT toString(_partition_id), countIf((NOT (`day` >= '…' AND `day` <= '…') OR `day` IS NULL)) FROM `chrefresh_stage…`.`…_stage…` GROUP BY _partition_id
  -- max_threads=1
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
ALTER TABLE `d`.`v` REPLACE PARTITION ID '…' FROM `chrefresh_stage…`.`…_stage…`, REPLACE PARTITION ID '…' FROM `chrefresh_stage…`.`…_stage…`, DROP PARTITION ID 'none'
  -- max_partition_size_to_drop=0

=== range, keeping a version
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
CREATE TABLE `chrefresh_stage…`.`…_stage…` UUID '…' AS `d`.`v`
  -- flatten_nested=0
SHOW CREATE TABLE `chrefresh_stage…`.`…_stage…`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
INSERT INTO `chrefresh_stage…`.`…_stage…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh`.`hidden_query…`
  -- insert_deduplicate=0 max_partitions_per_insert_block=0
SELECT toString(_partition_id), countIf((NOT (`ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0)) OR `ts` IS NULL)) FROM `chrefresh_stage…`.`…_stage…` GROUP BY _partition_id
  -- max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_version…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- flatten_nested=0
SELECT DISTINCT partition_id FROM system.parts WHERE active AND rows > 0 AND database = 'd' AND table = 'v'
ALTER TABLE `chrefresh_stage…`.`…_version…` ATTACH PARTITION ID 'all' FROM `d`.`v`
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 GROUP BY id
  -- max_threads=1
SELECT toString(_partition_id), count() FROM `d`.`v` WHERE `ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0) GROUP BY _partition_id UNION ALL SELECT '', count() FROM `d`.`v`
  -- apply_deleted_mask=0 max_threads=1
SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'd' AND table = 'v' AND splitByChar('_', part)[1] IN ('all')
  -- max_threads=1
CREATE TABLE `chrefresh_stage…`.`…_snapshot…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- flatten_nested=0
ALTER TABLE `chrefresh_stage…`.`…_snapshot…` ATTACH PARTITION ID 'all' FROM `d`.`v`
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
CREATE TABLE `chrefresh_stage…`.`…_stage…_splice…` UUID '…' AS `chrefresh_stage…`.`…_stage…`
  -- flatten_nested=0
INSERT INTO `chrefresh_stage…`.`…_stage…_splice…` (`ts`, `day`) SELECT `ts`, `day` FROM `chrefresh_stage…`.`…_snapshot…` WHERE (NOT (`ts` >= toDateTime64(…, 0) AND `ts` < toDateTime64(…, 0)) OR `ts` IS NULL)
  -- insert_allow_materialized_columns=1 insert_deduplicate=0 max_insert_threads=1 max_partitions_per_insert_block=0 max_threads=1
ALTER TABLE `chrefresh_stage…`.`…_stage…_splice…` MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0
ALTER TABLE `chrefresh_stage…`.`…_stage…_splice…` ATTACH PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…`
SHOW CREATE TABLE `d`.`v`
  -- log_queries=0 show_table_uuid_in_table_create_query_if_not_nil=1
SELECT count() FROM system.mutations ARRAY JOIN parts_to_do_names AS part WHERE database = 'd' AND table = 'v' AND splitByChar('_', part)[1] IN ('all')
  -- max_threads=1
SELECT if(startsWith(partition_id, 'patch-') AS patch, substring(partition_id, 40), partition_id) AS id, min(min_block_number), max(max_block_number), max(data_version), sumIf(rows, NOT patch), max(patch) FROM system.parts WHERE database = 'd' AND table = 'v' AND active AND rows > 0 AND id IN ('all') GROUP BY id
  -- max_threads=1
ALTER TABLE `d`.`v` REPLACE PARTITION ID 'all' FROM `chrefresh_stage…`.`…_stage…_splice…`, DROP PARTITION ID 'none'
  -- max_partition_size_to_drop=0

=== rollback
SELECT database, name, toString(uuid) FROM system.tables WHERE database = 'd' AND name IN ('v', 'v')
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1
DESCRIBE TABLE `chrefresh_stage…`.`…_stage…`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
DESCRIBE TABLE `d`.`v`
  -- describe_include_subcolumns=0 describe_include_virtual_columns=0
EXCHANGE TABLES `chrefresh_stage…`.`…_stage…` AND `d`.`v`
SELECT database, name, toString(uuid) FROM system.tables WHERE database = 'd' AND name IN ('v', 'v')
SELECT toString(uuid), engine, create_table_query, as_select, notEmpty(dependencies_table) FROM system.tables WHERE database = 'd' AND name = 'v'
  -- max_threads=1

=== job
ALTER TABLE d.events DELETE WHERE ts > toDateTime64(…, 0)
  -- alter_sync=2 distributed_foreground_insert=1 lightweight_deletes_sync=2 log_queries=1 log_queries_min_query_duration_ms=0 log_queries_probability=1 mutations_sync=2
SELECT latest_fail_reason AS failure FROM system.mutations WHERE NOT is_done AND database = 'd' AND table = 'events' ORDER BY failure DESC

