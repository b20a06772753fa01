package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const serverConfig = `<clickhouse>
  <listen_host>127.0.0.1</listen_host><tcp_port>%d</tcp_port><http_port>%d</http_port>
  <users_config>%s</users_config>
  <timezone>UTC</timezone>
  <background_schedule_pool_size>64</background_schedule_pool_size>
  <query_log><database>system</database><table>query_log</table></query_log>
  %s
  %s
</clickhouse>
`

const localConfig = `<interactive>1</interactive>`

// standaloneConfig has the access rules with which ClickHouse's packages come.
const standaloneConfig = `<path>./data/</path>
  <logger><level>warning</level><console>1</console></logger>
  <user_directories><local_directory><path>./data/access/</path></local_directory></user_directories>
  <access_control_improvements>
    <users_without_row_policies_can_read_rows>true</users_without_row_policies_can_read_rows>
    <on_cluster_queries_require_cluster_grant>true</on_cluster_queries_require_cluster_grant>
    <select_from_system_db_requires_grant>true</select_from_system_db_requires_grant>
    <select_from_information_schema_requires_grant>true</select_from_information_schema_requires_grant>
    <settings_constraints_replace_previous>true</settings_constraints_replace_previous>
  </access_control_improvements>
  <skip_binary_checksum_checks>true</skip_binary_checksum_checks>
  <mlock_executable>false</mlock_executable>`

const usersConfig = `<clickhouse>
  <profiles>
    <default>%s</default>
    <readonly><readonly>1</readonly></readonly>
    %s
  </profiles>
  <quotas><default/></quotas>
  <users>
    <default>
      <password/>
      <networks><ip>127.0.0.0/8</ip></networks>
      <profile>default</profile>
      <quota>default</quota>
      <access_management>1</access_management>
    </default>
    %s
  </users>
</clickhouse>
`

// writeConfig writes the server's files and returns the path of the main one.
func writeConfig(o Options) (string, error) {
	config, users := filepath.Join(o.Dir, "config.xml"), filepath.Join(o.Dir, "users.xml")
	kind := localConfig
	if o.Standalone {
		kind = standaloneConfig
	}
	return config, errors.Join(
		os.WriteFile(config, fmt.Appendf(nil, serverConfig, o.TCPPort, o.HTTPPort, users, kind, o.ConfigXML), 0o600),
		os.WriteFile(users, fmt.Appendf(nil, usersConfig, o.DefaultProfileXML, o.ProfilesXML, o.UsersXML), 0o600),
	)
}
