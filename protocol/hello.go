package protocol

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Hello is what either side says of itself. It never holds the password.
type Hello struct {
	Name         string
	Major, Minor uint64
	Revision     Revision
	// User is empty for a client that names none, and for the server.
	User   string
	Method Method

	revision, credentials span
}

// Method is how a client proves who it is.
type Method uint8

// The methods. All but the first are marked in the place of the user's name.
const (
	ByPassword Method = iota
	// BySecret is a login between servers, where a signature covers each query.
	BySecret
	// BySSHKey signs a challenge, together with the revision in the client's Hello.
	BySSHKey
	ByToken
)

func readHello(r *Reader) Hello {
	h := Hello{Name: string(r.text()), Major: r.Uvarint(), Minor: r.Uvarint()}
	h.Revision, h.revision = readRevision(r)
	return h
}

func readRevision(r *Reader) (Revision, span) {
	from := r.pos
	revision := Revision(r.Uvarint())
	return revision, span{from, r.pos}
}

// ReadClientHello reads a client's Hello after its type.
func ReadClientHello(r *Reader) Hello {
	h := readHello(r)
	r.text() // database
	h.credentials.from = r.pos
	user := string(r.text())
	hasPassword := len(r.text()) > 0
	h.credentials.to = r.pos
	switch name, byKey := strings.CutPrefix(user, " SSH KEY AUTHENTICATION "); {
	case user == " INTERSERVER SECRET " && !hasPassword:
		h.Method = BySecret
	case byKey && !hasPassword:
		h.Method, h.User = BySSHKey, name
	case user == " JWT AUTHENTICATION ":
		h.Method = ByToken
	default:
		h.User = user
	}
	return h
}

// As copies the client's packet that h was read from, for another user and without a password.
func (h Hello) As(packet []byte, user string) []byte {
	return append(appendText(slices.Clone(packet[:h.credentials.from]), user), 0)
}

// ReadServerHello reads a server's Hello after its type. client is the revision
// that the server was told.
func ReadServerHello(r *Reader, client Revision) Hello {
	h := readHello(r)
	agreed := min(client, h.Revision)
	if agreed > Newest { // the rest may have another layout
		return h
	}
	if agreed >= withReplicasVersion {
		r.Uvarint()
	}
	if agreed >= withTimezone {
		r.text()
	}
	if agreed >= withDisplayName {
		r.text()
	}
	if agreed >= withVersionPatch {
		r.Uvarint()
	}
	if agreed >= withChunks {
		r.skipTexts(2)
	}
	if agreed >= withPasswordRules {
		r.skipTexts(2 * r.Uvarint())
	}
	if agreed >= withNonce {
		r.Take(8)
	}
	if agreed >= withServerSettings {
		skipSettings(r, agreed)
	}
	if agreed >= withPlanVersion {
		r.Uvarint()
	}
	if agreed >= withClusterVersion {
		r.Uvarint()
	}
	return h
}

// Told is the revision that the other side hears of. It is no higher than Newest, so that
// two newer peers agree on packets that we can read, unless a signature covers it.
func (h Hello) Told() Revision {
	if h.Method == BySSHKey {
		return h.Revision
	}
	return min(h.Revision, Newest)
}

// Lowered copies the packet that h was read from, with the revision that is Told.
func (h Hello) Lowered(packet []byte) []byte {
	revision := binary.AppendUvarint(nil, uint64(h.Told()))
	return slices.Concat(packet[:h.revision.from], revision, packet[h.revision.to:])
}

// SkipSigned reads an SSH challenge, or the response to one, after its type.
func SkipSigned(r *Reader) { r.text() }

// Addendum ends the handshake. It says which sides send in chunks from now on.
type Addendum struct{ ClientChunks, ServerChunks bool }

// ReadAddendum reads what the client sends after the server's Hello, which at
// older revisions is nothing.
func ReadAddendum(r *Reader, revision Revision) Addendum {
	var a Addendum
	if revision >= withAddendum {
		r.text() // quota key
	}
	if revision >= withChunks {
		a.ClientChunks = strings.HasPrefix(string(r.text()), "chunked")
		a.ServerChunks = strings.HasPrefix(string(r.text()), "chunked")
	}
	if revision >= withReplicasVersion {
		r.Uvarint()
	}
	return a
}
