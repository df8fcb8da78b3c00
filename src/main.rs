fn main() -> std::process::ExitCode {
    albscope::run()
}
