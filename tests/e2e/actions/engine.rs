//! Actions on albscope's own groups, whose engine runs in another process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::proxy::{self, Fate};
use crate::site::Site;
use crate::terminal::Terminal;

const REFUSAL: &str = "<ErrorResponse><Error><Code>ValidationError</Code><Message>no</Message></Error></ErrorResponse>";

#[test]
#[ignore = "needs a kube-apiserver and ministack: run with --ignored"]
fn a_retry_reaches_the_engine_that_holds_the_lease() {
    let site = Site::start();
    site.deploy("cart", "10.0.1.7");
    let is_mended = Arc::new(AtomicBool::new(false));
    let switch = Arc::clone(&is_mended);
    let aws = proxy::start(&site.gateway, move |bytes| {
        let is_refused =
            String::from_utf8_lossy(bytes).contains("Action=CreateStack") && !switch.load(Ordering::SeqCst);
        if is_refused { Fate::Answer(400, REFUSAL) } else { Fate::Pass }
    });
    // Left to itself, it would not try again within the test.
    let mut run = site.configured(&["run", "--act", "--backoff", "3000"]);
    let engine = site.spawn("engine", run.env("AWS_ENDPOINT_URL", format!("http://{aws}")));
    engine.logs("CreateStack: no");
    let waiter = Terminal::run(&site.albscope(&["wait", "default/cart"]));
    waiter.see("CreateStack: no");

    let retry = || Terminal::run(&site.albscope(&["--act", "retry", "shop", "--no-aws"])).finish();
    let (status, said) = retry();
    assert!(status == 1 && said.contains("shop failed again"), "{said}\n{}", engine.log());
    is_mended.store(true, Ordering::SeqCst);
    let (status, said) = retry();
    assert!(status == 0 && said.contains("Done"), "{said}\n{}", engine.log());
    assert!(site.address("cart").is_some());
    waiter.see("default/cart is ready");
    assert_eq!(waiter.finish().0, 0);
}
