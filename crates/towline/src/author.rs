//! Who runs this, and in which CI job.

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn actor() -> String {
    variable("TOWLINE_ACTOR").unwrap_or_else(|| {
        let user = ["GITHUB_ACTOR", "GITLAB_USER_LOGIN", "USER", "USERNAME"].into_iter().find_map(variable);
        format!("{}@{}", user.as_deref().unwrap_or("someone"), gethostname::gethostname().to_string_lossy())
    })
}

pub fn link() -> Option<String> {
    let github = || {
        let [server, repository, run] = ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(variable);
        Some(format!("{}/{}/actions/runs/{}", server?, repository?, run?))
    };
    let others =
        || ["CI_JOB_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL"].into_iter().find_map(variable);
    variable("TOWLINE_LINK").or_else(github).or_else(others)
}
