// Package manual runs the manual's examples, and the packages as users install them.
package manual
