// Package versions tests what differs between servers: each feature on each version,
// hardened profiles, and the SQL that we send against a version that cannot listen.
package versions
