//go:build !unix

package yarntest_test

func playRole() {}
