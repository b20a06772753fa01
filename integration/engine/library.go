// Package engine fetches and runs ClickHouse without installing it, for the demo
// and the tests. The product never imports it: loading the library would make
// the binary dynamically linked.
package engine

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
)

const version = "26.7.3-stable.1"

// build is one platform's npm package. Only the tested platform has a pinned
// hash; the others are held to the one that the registry states.
type build struct {
	name   string
	sha512 string
}

func platformBuild() (build, error) {
	switch platform := runtime.GOOS + "/" + runtime.GOARCH; platform {
	case "linux/amd64":
		return build{"@chdb/lib-linux-x64-gnu", "XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw=="}, nil
	case "linux/arm64":
		return build{"@chdb/lib-linux-arm64-gnu", ""}, nil
	case "darwin/amd64":
		return build{"@chdb/lib-darwin-x64", ""}, nil
	case "darwin/arm64":
		return build{"@chdb/lib-darwin-arm64", ""}, nil
	default:
		return build{}, fmt.Errorf("there is no embedded ClickHouse for %s", platform)
	}
}

// Fetch returns the path of the ClickHouse library in the user's cache folder.
// The first call downloads it, and draws its progress on out.
func Fetch(ctx context.Context, out io.Writer) (string, error) {
	return cached(version, "libchdb.so", func(work string) (string, error) {
		b, err := platformBuild()
		if err != nil {
			return "", err
		}
		archive, err := download(ctx, b, work, out)
		if err != nil {
			return "", err
		}
		if b.sha512 == "" {
			stated, err := exec.CommandContext(ctx, "npm", "view", b.name+"@"+version, "dist.integrity").Output()
			if err != nil {
				return "", fmt.Errorf("npm view %s: %w", b.name, err)
			}
			b.sha512 = strings.TrimPrefix(strings.TrimSpace(string(stated)), "sha512-")
		}
		unpacked := filepath.Join(work, "libchdb.so")
		return unpacked, unpack(archive, b.sha512, unpacked, out)
	})
}

// cached gives the path of a version's file or folder in the user's cache. If it is
// missing, fetch makes it in a folder of its own, so that an interrupted or
// parallel fetch leaves no half of it.
func cached(version, name string, fetch func(work string) (string, error)) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "chrefresh", "clickhouse-"+version)
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(dir, "fetch-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	fetched, err := fetch(work)
	if err != nil {
		return "", err
	}
	if err := os.Rename(fetched, path); !errors.Is(err, os.ErrExist) {
		return path, err
	}
	return path, nil
}

// download goes through npm so that the user's registry settings apply. npm
// reports no progress, so the bar follows the size of its private cache.
func download(ctx context.Context, b build, work string, out io.Writer) (string, error) {
	cache := filepath.Join(work, "npm")
	cmd := exec.CommandContext(ctx, "npm", "pack", "--loglevel=error", "--cache", cache, b.name+"@"+version)
	cmd.Dir = work
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return "", fmt.Errorf("npm is needed to download ClickHouse: %w", err)
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()

	bar := newBar(out, -1, "Downloading ClickHouse "+version+" (about 180 MB, once)")
	defer bar.Close()
	tick := time.NewTicker(200 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			_ = bar.Set64(treeSize(cache))
		case err := <-done:
			if err != nil {
				return "", fmt.Errorf("npm pack %s: %w: %s", b.name, err, stderr.String())
			}
			return filepath.Join(work, strings.TrimSpace(stdout.String())), nil
		}
	}
}

func treeSize(root string) int64 {
	var size int64
	_ = filepath.Walk(root, func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

// unpack checks the archive's hash, then writes the library in it to dest.
func unpack(archive, wantHash, dest string, out io.Writer) error {
	f, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha512.New()
	if _, err := io.Copy(hash, f); err != nil {
		return err
	}
	if got := base64.StdEncoding.EncodeToString(hash.Sum(nil)); got != wantHash {
		return fmt.Errorf("the download has SHA-512 %s, not the expected %s", got, wantHash)
	}
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return err
	}
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if err != nil {
			return fmt.Errorf("looking for the library in the download: %w", err)
		}
		if header.Name != "package/libchdb.so" {
			continue
		}
		w, err := os.Create(dest)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.MultiWriter(w, newBar(out, header.Size, "SHA-512 matches; unpacking")), files)
		return errors.Join(err, w.Close())
	}
}

func newBar(out io.Writer, size int64, title string) *progressbar.ProgressBar {
	return progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(out),
		progressbar.OptionSetDescription(title),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(200*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // or it starts a goroutine, which has a data race
		progressbar.OptionOnCompletion(func() { _, _ = fmt.Fprintln(out) }),
	)
}
