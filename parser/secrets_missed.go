package parser

import (
	"regexp"
	"slices"
	"strings"
)

// The server's masking has gaps, most of all in older versions, and 18.16 has none. This
// file knows where a secret can stand that some server shows.

// MaskMissed hides the strings that could be a secret which the server does not know for one.
func MaskMissed(sql string) string {
	s := tokenize(sql, nil)
	return s.masked(s.secrets(func(i int) bool { return missesSecrets(s.token(i).value()) }))
}

// HasSecret is for a server that masks nothing. It spares the address and the format in a
// short call of url, remote or cluster.
func HasSecret(sql string) bool {
	s := tokenize(sql, nil)
	return len(s.secrets(func(i int) bool {
		name := s.token(i).value()
		return (missesSecrets(name) || listed(name, ciphers) || listed(name, "mysql remote remoteSecure cluster clusterAllReplicas")) && !s.isShortCall(i)
	})) > 0
}

// isShortCall reports whether such a call begins at i, with no room for a password.
func (s *source) isShortCall(i int) bool {
	if !listed(s.token(i).value(), "url remote remoteSecure cluster clusterAllReplicas") {
		return false
	}
	commas := 0
	for _, t := range s.tokens[i:min(len(s.tokens), max(i, s.partner[i+1]))] {
		if t.is(",") {
			commas++
		}
	}
	return commas <= 2
}

// secrets gives the places of the strings to hide. takesSecrets judges the call that begins at a place.
func (s *source) secrets(takesSecrets func(int) bool) (places []int) {
	hiddenUntil := -1
	for i, t := range s.tokens {
		switch {
		case t.isName() && s.token(i+1).is("(") && takesSecrets(i):
			hiddenUntil = max(hiddenUntil, s.partner[i+1])
		case s.has(i, "NAMED COLLECTION"):
			hiddenUntil = len(s.tokens)
		case !t.isString():
		case i < hiddenUntil, namesSecret(s.token(i - 1)), s.token(i-1).is("=") && namesSecret(s.token(i-2)), hasLogin(t.value()):
			places = append(places, i)
		}
	}
	return places
}

// missesSecrets knows the functions and engines of which some server shows a key, a
// token or a connection string.
func missesSecrets(name string) bool {
	return listed(name, "url urlCluster headers disk source hmac redis mongodb jdbc odbc externalDistributed arrowFlight ytsaurus "+
		"kafka nats rabbitMQ s3 s3Cluster s3Queue gcs oss cosn azureBlobStorage azureBlobStorageCluster azureQueue dataLakeCatalog "+
		"hudi hudiCluster deltaLake deltaLakeCluster deltaLakeS3 deltaLakeS3Cluster deltaLakeAzure deltaLakeAzureCluster "+
		"iceberg icebergCluster icebergS3 icebergS3Cluster icebergAzure icebergAzureCluster "+
		"paimon paimonCluster paimonS3 paimonS3Cluster paimonAzure paimonAzureCluster")
}

var wordInName = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// namesSecret knows a setting such as the password of BACKUP, which no server masks.
func namesSecret(t token) bool {
	return t.isName() && slices.ContainsFunc(wordInName.FindAllString(t.value(), -1), func(word string) bool {
		return listed(word, "password secret token credential")
	})
}

// hasLogin finds user:password@ in a URL.
func hasLogin(text string) bool {
	_, rest, isURL := strings.Cut(text, "://")
	return isURL && strings.Contains(rest, "@")
}
