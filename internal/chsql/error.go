package chsql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Code is one of ClickHouse's error codes, which we raise where it would.
type Code int32

// The codes that we raise or look for, under ClickHouse's names for them.
const (
	CannotParseText            Code = 6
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
	CannotWriteToFile          Code = 75
	IncorrectQuery             Code = 80
	UnknownDatabase            Code = 81
	DatabaseAlreadyExists      Code = 82
	UnexpectedPacket           Code = 101
	UnknownSetting             Code = 115
	TimeoutExceeded            Code = 159
	Readonly                   Code = 164
	UnknownUser                Code = 192
	TooManySimultaneous        Code = 202
	NoFreeConnection           Code = 203
	NetworkError               Code = 210
	TableIsDropped             Code = 218
	TooDeepRecursion           Code = 306
	NoCommonType               Code = 386
	QueryIsProhibited          Code = 392
	QueryWasCancelled          Code = 394
	ThrowIf                    Code = 395
	TooManyRowsOrBytes         Code = 396
	NotSupportedInView         Code = 397
	CannotScheduleTask         Code = 439
	SettingConstraintViolation Code = 452
	UnknownQueryParameter      Code = 456
	BadQueryParameter          Code = 457
	AccessDenied               Code = 497
	NoAccessStorage            Code = 514
	AuthenticationFailed       Code = 516
	CannotAssignAlter          Code = 517
	ClusterDoesNotExist        Code = 701
	RefreshFailed              Code = 730
	ServerOverloaded           Code = 745
	KeeperException            Code = 999
	UnknownException           Code = 1002
)

// An error's type says what a retry would do:
//
//   - *Error: the statement has ended, and the server's tables show what it did.
//   - *Lost: the statement may have run, or still run. Find out before sending it again.
//   - any other: something is wrong with chrefresh or its store. A retry will not help.

// Lost is a connection that failed, or gave no answer in time.
type Lost struct {
	Cause  error
	Unsent bool // the statement has not reached the server, so a retry is safe
}

func (e *Lost) Error() string { return e.Cause.Error() }
func (e *Lost) Unwrap() error { return e.Cause }

// IsLost reports whether a connection has failed.
func IsLost(err error) bool { return errors.As(err, new(*Lost)) }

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

// NoCloud is our refusal of ClickHouse Cloud.
func NoCloud() error {
	return Errorf(NotImplemented, "chrefresh does not support ClickHouse Cloud, its Shared databases or SharedMergeTree: "+
		"it must know which server it talks to, and has not been tested there. Use ClickHouse's own refreshable views")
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

// IsException reports whether err is an answer of the server, or a refusal of ours.
func IsException(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// Reworded replaces words in an exception.
func Reworded(err error, old, with string) error {
	if !IsException(err) {
		return err
	}
	return Errorf(AsError(err).Code, "%s", strings.ReplaceAll(AsError(err).Message, old, with))
}

// Within says in which setting's SQL an exception arose.
func Within(setting string, err error) error {
	if !IsException(err) {
		return err
	}
	return Errorf(AsError(err).Code, "In %s: %s", setting, AsError(err).Message)
}
