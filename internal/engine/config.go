package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const serverConfig = `<clickhouse>
  <users_config>%s</users_config>
  <timezone>UTC</timezone>
  <background_schedule_pool_size>64</background_schedule_pool_size>
  <query_log><database>system</database><table>query_log</table></query_log>
  %s
</clickhouse>
`

const usersConfig = `<clickhouse>
  <profiles>
    <default/>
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
	return config, errors.Join(
		os.WriteFile(config, fmt.Appendf(nil, serverConfig, users, o.ConfigXML), 0o600),
		os.WriteFile(users, fmt.Appendf(nil, usersConfig, o.ProfilesXML, o.UsersXML), 0o600),
	)
}
