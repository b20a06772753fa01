// Package protocol owns the packets of ClickHouse's native protocol: where each
// one ends, what the few that matter say, and how to write those that the proxy
// sends itself. It knows no SQL and does no I/O of its own.
//
// Its API serves chrefresh's own command: it is no promise to other programs.
package protocol

// Revision is a version of the protocol. The lower of the two sides' revisions
// decides the layout of every packet.
type Revision uint64

// Newest is the last revision whose packets this package can read.
const Newest Revision = 54485

// The revisions that changed a layout.
const (
	withClientInfo       Revision = 54032
	withTimezone         Revision = 54058
	withQuotaKey         Revision = 54060
	withDisplayName      Revision = 54372
	withVersionPatch     Revision = 54401
	withWrittenRows      Revision = 54420
	withTextSettings     Revision = 54429
	withInterserverHash  Revision = 54441
	withTraceContext     Revision = 54442
	withForwardedFor     Revision = 54443
	withReferer          Revision = 54447
	withDistributedDepth Revision = 54448
	withStartTime        Revision = 54449
	withParallelReplicas Revision = 54453
	withSerialization    Revision = 54454
	withAddendum         Revision = 54458
	withParameters       Revision = 54459
	withElapsedTime      Revision = 54460
	withPasswordRules    Revision = 54461
	withNonce            Revision = 54462
	withTotalBytes       Revision = 54463
	withAggregationRows  Revision = 54469
	withChunks           Revision = 54470
	withReplicasVersion  Revision = 54471
	withExternalRoles    Revision = 54472
	withServerSettings   Revision = 54474
	withScriptPosition   Revision = 54475
	withJWT              Revision = 54476
	withPlanVersion      Revision = 54477
	withClusterVersion   Revision = 54479
	withCompressedLogs   Revision = 54481
	withClientAgent      Revision = 54485
)

// The packets that a client sends.
const (
	ClientHello             = 0
	ClientQuery             = 1
	ClientData              = 2
	ClientCancel            = 3
	ClientPing              = 4
	ClientTablesStatus      = 5
	ClientScalar            = 7
	ClientIgnoredParts      = 8
	ClientReadTask          = 9
	ClientMergeTreeReadTask = 10
	ClientChallengeRequest  = 11
	ClientChallengeResponse = 12
	ClientQueryPlan         = 13
	ClientRangesAnswer      = 14
)

// The packets that a server sends.
const (
	ServerHello         = 0
	ServerData          = 1
	ServerException     = 2
	ServerProgress      = 3
	ServerPong          = 4
	ServerEndOfStream   = 5
	ServerProfileInfo   = 6
	ServerTotals        = 7
	ServerExtremes      = 8
	ServerLog           = 10
	ServerTableColumns  = 11
	ServerPartUUIDs     = 12
	ServerProfileEvents = 14
	ServerTimezone      = 17
	ServerChallenge     = 18
)

// Format is what the layout of a query's packets depends on.
type Format struct {
	Revision   Revision
	Compressed bool
}
