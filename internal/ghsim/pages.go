package ghsim

type grant struct{}
