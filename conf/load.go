package conf

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrNotFound means that the directories searched do not hold the files wanted.
var ErrNotFound = errors.New("no Hadoop configuration found")

// siteFiles lists the files in the order that they are read. Hadoop reads each
// after its own *-default.xml, whose keys start with prefix.
var siteFiles = [...]struct{ name, prefix string }{
	{"core-site.xml", ""},
	{"hdfs-site.xml", "dfs."},
	{"yarn-site.xml", "yarn."},
}

// Load reads core-site.xml, hdfs-site.xml and yarn-site.xml from dir, in that
// order. At least one must exist, or the error is [ErrNotFound]. An error in a
// file names the file and the line.
func Load(dir string) (*Config, error) {
	if dir == "" {
		return nil, fmt.Errorf("conf: %w: the directory's name is empty", ErrNotFound)
	}
	c, err := loadSite([]string{dir})
	if err != nil {
		return nil, fmt.Errorf("conf: %w", err)
	}
	return c, nil
}

// FromEnv reads the configuration that the environment names.
//
// Each file comes from YARN_CONF_DIR or else HADOOP_CONF_DIR. If neither is set,
// the files come from $HADOOP_HOME/etc/hadoop or else /etc/hadoop/conf. If there
// are none, the error is [ErrNotFound] and names the directories.
//
// In a container started with [Config.ForContainers] no directory is needed.
// The submitter's view of Spindle's keys then replaces the node's.
func FromEnv() (*Config, error) {
	c, err := loadFromEnv()
	if text := os.Getenv(handoverVariable); text != "" {
		if errors.Is(err, ErrNotFound) || errors.Is(err, fs.ErrPermission) {
			c, err = New(nil), nil
		}
		if err == nil {
			c, err = c.withHandover(text)
		}
	}
	switch {
	case errors.Is(err, ErrNotFound):
		return nil, fmt.Errorf("conf: %w; set HADOOP_CONF_DIR to the directory that holds the cluster's client configuration", err)
	case err != nil:
		return nil, fmt.Errorf("conf: %w", err)
	}
	return c, nil
}

func loadFromEnv() (*Config, error) {
	var named []string
	for _, variable := range []string{"YARN_CONF_DIR", "HADOOP_CONF_DIR"} {
		if dir := os.Getenv(variable); dir != "" && !slices.Contains(named, dir) {
			if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && os.Getenv(handoverVariable) == "" {
				// Going on to another directory could mean another cluster.
				return nil, fmt.Errorf("%w: %s is %s, which does not exist", ErrNotFound, variable, dir)
			}
			named = append(named, dir)
		}
	}
	if len(named) > 0 {
		return loadSite(named)
	}
	usual := []string{"/etc/hadoop/conf"}
	if home := os.Getenv("HADOOP_HOME"); home != "" {
		usual = slices.Insert(usual, 0, filepath.Join(home, "etc", "hadoop"))
	}
	for _, dir := range usual {
		if c, err := loadSite([]string{dir}); !errors.Is(err, ErrNotFound) {
			return c, err
		}
	}
	return nil, noSiteFiles(usual)
}

func noSiteFiles(dirs []string) error {
	return fmt.Errorf("%w: no core-site.xml, hdfs-site.xml or yarn-site.xml in %s", ErrNotFound, strings.Join(dirs, " or "))
}

// loadSite takes each site file from the first of dirs that has it.
func loadSite(dirs []string) (*Config, error) {
	l := newLoader(dirs)
	found := false
	for _, site := range siteFiles {
		l.restoreDefaults(site.prefix)
		path, ok := l.find(site.name)
		if !ok {
			continue
		}
		found = true
		if err := l.readFile(path); err != nil {
			return nil, err
		}
	}
	if !found {
		return nil, noSiteFiles(dirs)
	}
	return l.finish()
}

// File reads another of Hadoop's XML files, such as ssl-client.xml, from the
// directories that c was read from. The result holds that file's properties, not
// c's. If there is no such file the error is [ErrNotFound].
func (c *Config) File(name string) (*Config, error) {
	var dirs []string
	if c != nil {
		dirs = c.dirs
	}
	l := newLoader(dirs)
	path, ok := l.find(name)
	if !ok {
		return nil, fmt.Errorf("conf: %w: no %s in %q", ErrNotFound, name, dirs)
	}
	if err := l.readFile(path); err != nil {
		return nil, fmt.Errorf("conf: %w", err)
	}
	file, err := l.finish()
	if err != nil {
		return nil, fmt.Errorf("conf: %w", err)
	}
	return file, nil
}

// A loader gathers the properties of several files, within one set of limits.
type loader struct {
	dirs  []string
	props map[string]property
	final map[string]bool

	reading   []os.FileInfo // the chain of includes that is being read
	bytesLeft int
	filesLeft int
}

func newLoader(dirs []string) *loader {
	return &loader{
		dirs:      dirs,
		props:     map[string]property{},
		final:     map[string]bool{},
		bytesLeft: maxXMLBytes,
		filesLeft: maxFiles,
	}
}

// find returns the path of name in the first directory that may have it. A
// dangling link or a forbidden directory counts, so that reading reports it.
func (l *loader) find(name string) (string, bool) {
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return !errors.Is(err, fs.ErrNotExist)
	}
	if filepath.IsAbs(name) {
		return name, exists(name)
	}
	for _, dir := range l.dirs {
		// Not filepath.Join: the directory is often a link, and ".." must leave its target.
		if path := strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator) + name; exists(path) {
			return path, true
		}
	}
	return "", false
}

// set applies one <property>. One without a value changes nothing, but can still be final.
func (l *loader) set(name string, value *string, final bool, at position) {
	name = currentName(name)
	if value != nil && !l.final[name] {
		l.props[name] = property{value: *value, at: at}
	}
	if final {
		l.final[name] = true
	}
}

// restoreDefaults has the effect of reading a *-default.xml after a site file:
// a yarn.* key in core-site.xml holds only if it is final or has no default.
func (l *loader) restoreDefaults(prefix string) {
	for key := range l.props {
		if strings.HasPrefix(key, prefix) && knownKeys[key] != noDefault && !l.final[key] {
			delete(l.props, key)
		}
	}
	for key := range l.final {
		if _, set := l.props[key]; !set && strings.HasPrefix(key, prefix) {
			l.props[key] = property{unset: true}
		}
	}
}

func (l *loader) finish() (*Config, error) {
	c := &Config{props: l.props, dirs: l.dirs}
	if err := c.checkVariables(); err != nil {
		return nil, err
	}
	return c, nil
}
