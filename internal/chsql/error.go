package chsql

import (
	"errors"
	"fmt"
	"slices"
)

// Code is one of ClickHouse's error codes, which we raise where it would.
type Code int32

// The codes that we raise or look for, under ClickHouse's names for them.
const (
	ThereIsNoColumn            Code = 8
	NoSuchColumnInTable        Code = 16
	CannotParseInput           Code = 27
	BadArguments               Code = 36
	UnknownFunction            Code = 46
	UnknownIdentifier          Code = 47
	NotImplemented             Code = 48
	UnknownType                Code = 50
	TableAlreadyExists         Code = 57
	UnknownTable               Code = 60
	SyntaxError                Code = 62
	IncorrectQuery             Code = 80
	UnknownDatabase            Code = 81
	DatabaseAlreadyExists      Code = 82
	UnexpectedPacket           Code = 101
	UnknownSetting             Code = 115
	TimeoutExceeded            Code = 159
	Readonly                   Code = 164
	UnknownUser                Code = 192
	TooManySimultaneous        Code = 202
	NetworkError               Code = 210
	TableIsDropped             Code = 218
	TooDeepRecursion           Code = 306
	QueryIsProhibited          Code = 392
	QueryWasCancelled          Code = 394
	ThrowIf                    Code = 395
	NotSupportedInView         Code = 397
	SettingConstraintViolation Code = 452
	UnknownQueryParameter      Code = 456
	BadQueryParameter          Code = 457
	AccessDenied               Code = 497
	CannotAssignAlter          Code = 517
	ClusterDoesNotExist        Code = 701
	RefreshFailed              Code = 730
	KeeperException            Code = 999
	UnknownException           Code = 1002
)

// Error is a ClickHouse exception, ours or the server's.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Errorf makes an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("Code: %d. %s", e.Code, e.Message) }

// NoDatabase is the server's refusal of a database that does not exist.
func NoDatabase(name string) error {
	return Errorf(UnknownDatabase, "Database %s does not exist", ShortIdentifier(name))
}

// AsError gives any error the form in which a client can receive it.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok || err == nil {
		return e
	}
	return &Error{Code: UnknownException, Message: err.Error()}
}

// HasCode reports whether err is an exception with one of the codes.
func HasCode(err error, codes ...Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(codes, e.Code)
}

// IsException tells an answer of the server, or a refusal of ours, from a
// failure that leaves a statement's outcome unknown.
func IsException(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// Within says in which setting's SQL an exception arose.
func Within(setting string, err error) error {
	if !IsException(err) {
		return err
	}
	return Errorf(AsError(err).Code, "In %s: %s", setting, AsError(err).Message)
}
