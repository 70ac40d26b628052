package model

import (
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/yarntest/internal/capacity"
)

// Mapping sends a user's or a group's applications to a queue.
type Mapping struct {
	User, Group string
	Queue       string
	Override    bool
}

// mapQueue applies the first mapping that matches. Unless it overrides, it
// holds only for applications that name no queue but the default.
func (m *Cluster) mapQueue(user, queue string) string {
	groups := m.cfg.Groups[user]
	for _, rule := range m.cfg.Mappings {
		if rule.User != user && rule.User != "%user" && !slices.Contains(groups, rule.Group) || queue != "default" && !rule.Override {
			continue
		}
		target := strings.ReplaceAll(rule.Queue, "%user", user)
		if len(groups) > 0 {
			target = strings.ReplaceAll(target, "%primary_group", groups[0])
		}
		if q, _ := m.queues.Find(target); q != nil {
			return q.Path
		}
	}
	return queue
}

// permits reads an ACL in Hadoop's form: users, a space, groups; or "*".
func (m *Cluster) permits(acl, user string) bool {
	users, groups, _ := strings.Cut(acl, " ")
	if strings.TrimSpace(acl) == "*" || slices.Contains(strings.Split(users, ","), user) {
		return true
	}
	return slices.ContainsFunc(strings.Split(groups, ","), func(group string) bool {
		return slices.Contains(m.cfg.Groups[user], strings.TrimSpace(group))
	})
}

// maySubmit is true if q or a queue above it lets the user in, or none of them has an ACL.
func (m *Cluster) maySubmit(user string, q *capacity.Queue) bool {
	open := true
	for ; q != nil; q = q.Parent {
		if q.SubmitACL != "" && m.permits(q.SubmitACL, user) {
			return true
		}
		open = open && q.SubmitACL == ""
	}
	return open
}

func (m *Cluster) mayView(user string, app *App) bool {
	return user == app.User || m.permits(app.Context.ACLs.View, user)
}

func (m *Cluster) mayModify(user string, app *App) error {
	if user == app.User || m.permits(app.Context.ACLs.Modify, user) {
		return nil
	}
	return javaAccessControl.wrapped("User %s cannot perform operation MODIFY_APP on %v", user, app.ID)
}
