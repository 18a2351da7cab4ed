//! A hand-written agent turn that stops for a confirmation and is then resumed. Start `ctxstore dev` first.

use ctxstore_client::{Answer, Client, Content, Pending, Result};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<()> {
    let session = Client::from_env()?.session("travel", "ada", "kyoto");

    let context = session.invoke("planner").await?;
    println!("invocation {}", context.invocation());
    context.hear("Book a quiet room in Kyoto").await?;
    println!("{} memories match", context.search_memory("room preferences").await?.len());
    let tool = context.call_tool(None, "book_hotel", json!({"hotel": "Garden Inn"})).await?;
    tool.set_state("temp:rooms_left", 3)?;
    tool.request_confirmation("Book Garden Inn?", json!({"price": 120})).await?;
    context.end().await?;

    // The rest could run in another process, days later.
    for pending in session.pending().await? {
        let Pending::Confirmation(asked) = pending else { continue };
        println!("{} Yes.", asked.hint);
        session.confirm(&asked, &Answer { confirmed: true, ..Answer::default() }).await?;

        let context = session.resume(&asked.invocation, &asked.agent).await?;
        let tool = context.resume_tool(&asked)?;
        let booked = tool.confirmation().is_some_and(|answer| answer.confirmed);
        let version = tool.save_artifact("booking.txt", Content::Text("Garden Inn, 2 nights".into())).await?;
        tool.set_state("user:last_city", "Kyoto")?;
        tool.finish(json!({"booked": booked})).await?;
        context.say("Your quiet room is booked.").await?;
        context.add_session_to_memory().await?;
        context.end().await?;
        println!("saved booking.txt, version {version}");
    }
    Ok(())
}
