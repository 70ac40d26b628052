package records

// FinalStatus is the outcome that an AM reports for its application.
type FinalStatus uint8

// An application is Undefined until it ends. Ended is for one that has no
// notion of success, such as a service that was stopped.
const (
	Undefined FinalStatus = iota
	Succeeded
	Failed
	Killed
	Ended
)

func (s FinalStatus) String() string {
	return enumName(s, "UNDEFINED", "SUCCEEDED", "FAILED", "KILLED", "ENDED")
}

// ACLs say who besides the owner may use an application. Each is in Hadoop's
// form: users with commas between them, a space, then groups; "*" is everyone,
// and empty is no one.
type ACLs struct {
	// View covers reports and logs.
	View string
	// Modify covers kill, move and priority.
	Modify string
}
