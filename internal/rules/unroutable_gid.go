package rules

// UnroutableGID is the ID of this finding.
const UnroutableGID = "unroutable-gid"

func unroutableGIDRule() Rule {
	return Rule{
		ID:      UnroutableGID,
		Title:   "A program uses a GID that passes no router",
		Meaning: `RoCEv1 GIDs and link-local ones work inside one subnet only. Between subnets, requests from them are never answered.`,
		Test: `NCCL_IB_GID_INDEX or UCX_IB_GID_INDEX names such a row of the host's GID table, or none; or the table has no other.
It is a warning only beside a log in which a request or a connection failed. Such rows are normal in a table.`,
		Next:     `Use the v2 row of show_gids that has the interface's own address.`,
		Explains: []string{NoResponse, ConnectFailed},
		Checks:   []Check{perPort(UnroutableGID, setToBadGID)},
	}
}
