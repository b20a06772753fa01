package parser

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTypesAreToldByTheirNames(t *testing.T) {
	for text, want := range map[string][3]bool{
		"Date": {true, true}, "LowCardinality(Nullable(Date32))": {true, true}, "DateTime64(3, 'UTC')": {false, true},
		"SimpleAggregateFunction(max, Nullable(DateTime))": {false, true}, "SimpleAggregateFunction(sum, UInt64)": {2: true},
		"Decimal(10, 2)": {2: true}, "AggregateFunction(max, Date)": {}, "Array(Date)": {}, "IntervalDay": {}, "Nullable()": {}, "": {},
	} {
		assert.Equal(t, want, [3]bool{IsDateType(text), IsTimeType(text), IsNumberType(text)}, text)
	}
}

func TestIsQuery(t *testing.T) {
	for text, want := range map[string]bool{
		"/* why */ select 1 -- so": true, "WITH 1 AS a SELECT a": true, "FROM t SELECT max(ts)": true, "(SELECT 1) UNION ALL (SELECT 2)": true,
		"(SELECT 1) > 0": false, "selected()": false, "'SELECT' = 'a'": false,
	} {
		assert.Equal(t, want, IsQuery(text), text)
	}
}
