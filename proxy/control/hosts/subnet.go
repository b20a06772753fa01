package hosts

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// subnet has IPv4 mapped into IPv6. Unlike that of a netip.Prefix, its mask may have gaps.
type subnet struct{ prefix, mask [net.IPv6len]byte }

func (s subnet) contains(addr netip.Addr) bool {
	for i, b := range addr.As16() {
		if (b^s.prefix[i])&s.mask[i] != 0 {
			return false
		}
	}
	return true
}

// parseSubnet reads an address, alone or with a length or a mask after a slash.
func parseSubnet(text string) (subnet, error) {
	address, after, hasMask := strings.Cut(text, "/")
	prefix, err := parseAddress(address)
	if err != nil {
		return subnet{}, err
	}
	const all = 8 * net.IPv6len
	s, bits := subnet{prefix: prefix.As16()}, prefix.BitLen()
	if hasMask {
		if bits, err = strconv.Atoi(after); err != nil {
			mask, err := parseAddress(after)
			if s.mask = mask.As16(); mask.Is4() {
				copy(s.mask[:all/8-net.IPv4len], net.CIDRMask(all, all))
			}
			return s, err
		}
	}
	if bits < 0 || bits > prefix.BitLen() {
		return s, fmt.Errorf("the subnet %s has a length that cannot be", text)
	}
	copy(s.mask[:], net.CIDRMask(all-prefix.BitLen()+bits, all))
	return s, nil
}

// subnetBetween leaves the bits free in which two addresses differ.
func subnetBetween(lowest, highest string) (subnet, error) {
	low, lowErr := parseAddress(lowest)
	high, highErr := parseAddress(highest)
	s := subnet{prefix: low.As16()}
	for i, b := range high.As16() {
		s.mask[i] = ^(b ^ s.prefix[i])
	}
	return s, errors.Join(lowErr, highErr)
}

// parseAddress also takes the short forms of IPv4, as the server does: 10.7 is 10.0.0.7.
func parseAddress(text string) (netip.Addr, error) {
	if dots := strings.Count(text, "."); dots == 1 || dots == 2 {
		last := strings.LastIndexByte(text, '.')
		text = text[:last] + strings.Repeat(".0", 3-dots) + text[last:]
	}
	return netip.ParseAddr(text)
}
