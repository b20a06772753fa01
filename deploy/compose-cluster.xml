<!-- The cluster of docker-compose.yml. It has no Keeper, so create tables on each server, without ON CLUSTER. -->
<clickhouse>
  <remote_servers>
    <shop>
      <shard><replica><host>clickhouse</host><port>9000</port><user>demo</user><password from_env="CLICKHOUSE_PASSWORD"/></replica></shard>
      <shard><replica><host>shard2</host><port>9000</port><user>demo</user><password from_env="CLICKHOUSE_PASSWORD"/></replica></shard>
    </shop>
  </remote_servers>
</clickhouse>
