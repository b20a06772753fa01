package chsql

// SealMode is the first argument of each call that Sealed makes.
const SealMode = "'aes-192-ofb'"

// Sealed gives an expression for a string's literal that the server masks in all its tables
// and logs, as it does whatever encrypt is given. That is the only purpose: the key protects nothing.
func Sealed(literal string) string {
	const key = "'000000000000000000000000'"
	return "decrypt(" + SealMode + ", encrypt(" + SealMode + ", " + literal + ", " + key + "), " + key + ")"
}

// Guard is 1 if a constant condition holds, and otherwise fails with CannotParseText. Unlike
// throwIf, it does so while the query is analysed, and leaves nothing in its plan.
func Guard(condition string) string {
	return "toUInt8(if(" + condition + ", '1', 'refused by chrefresh'))"
}
