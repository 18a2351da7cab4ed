//! Export and import. Both stream, one service after another, so memory does not grow with the user's data.

use std::sync::Arc;

use async_stream::try_stream;
use ctxstore_platform::{Admin, Error, Result, Scope, home::Exported};
use ctxstore_proto::admin::{
    self as pb,
    import_user_request::{End, Part, Start},
};
use futures::{SinkExt, Stream, StreamExt, channel::mpsc, stream};
use tonic::Streaming;

use crate::{Local, Route, Share, Spread, Unnamed, audit, counts, wire};

/// Part of what is held on a user, but not restored: the trail says only what this deployment saw.
const AUDIT_RECORD: &str = "audit_record";

pub fn export(
    spread: &Spread<'_>,
    request: pb::ExportUserRequest,
) -> Result<impl Stream<Item = Result<pb::ExportItem>> + use<>> {
    let shares = spread.for_user::<Admin>(&request.app, &request.user, &request.services, Unnamed::All)?;
    let call = spread.call.clone();
    Ok(try_stream! {
        let mut exported = 0_u64;
        for Share { home, proof, route } in shares {
            let mut items = match route {
                Route::Local(local) => local.export(proof).boxed(),
                Route::Remote(mut client) => {
                    let request = pb::ExportUserRequest { services: vec![wire(home)], ..request.clone() };
                    let items = client.export_user(request).await?.into_inner();
                    items.map(|item| item.map_err(Error::from)).boxed()
                }
            };
            while let Some(item) = items.next().await {
                exported += 1;
                yield item?;
            }
        }
        call.step().number("items", exported);
    })
}

impl Local {
    fn export(self: Arc<Self>, scope: Scope<Admin>) -> impl Stream<Item = Result<pb::ExportItem>> {
        let (home, service) = (self.db.home(), wire(self.db.home()));
        try_stream! {
            // What an erasure has half removed would pass for all there is.
            self.db.write(&scope).await?.commit().await?;
            for await item in self.holdings.export(scope.clone()) {
                let Exported { kind, json, data } = item?;
                yield pb::ExportItem { service, kind, json, data };
            }
            for await record in self.trail.all_of(home, (&scope).into()) {
                let json = audit::to_json(&record?);
                yield pb::ExportItem { service, kind: AUDIT_RECORD.into(), json, ..Default::default() };
            }
            self.db.write(&scope).await?.commit().await?;
        }
    }
}

pub async fn import(
    spread: &Spread<'_>,
    mut parts: Streaming<pb::ImportUserRequest>,
) -> Result<pb::ImportUserResponse> {
    let Part::Start(start) = next(&mut parts).await? else { return Err(Error::invalid("start", "must come first")) };
    let shares = spread.for_user::<Admin>(&start.app, &start.user, &start.services, Unnamed::All)?;

    let (mut reply, mut part) = (pb::ImportUserResponse::default(), next(&mut parts).await?);
    for share in shares {
        let (service, (mut send, receive)) = (wire(share.home), mpsc::channel(2));
        let feed = async {
            while matches!(&part, Part::Item(item) if item.service == service) {
                let item = std::mem::replace(&mut part, next(&mut parts).await?);
                // The service stops taking items only when it has failed, and then its error is the answer.
                let _ = send.send(item).await;
            }
            let _ = send.send(Part::End(End {})).await;
            send.close_channel();
            Ok(())
        };
        let ((), counts) = tokio::try_join!(feed, restore(share, receive))?;
        reply.counts.extend(counts);
    }
    if !matches!(part, Part::End(_)) {
        return Err(Error::invalid("item.service", "must be one that `start` names, in the order of the export"));
    }
    spread.call.step().number("items", reply.counts.iter().map(|count| count.count).sum::<i64>());
    Ok(reply)
}

/// A stream that its client abandons can look as if it had ended, so only `end` is believed.
async fn next(parts: &mut Streaming<pb::ImportUserRequest>) -> Result<Part> {
    let message = parts.message().await?.ok_or_else(cut_short)?;
    message.part.ok_or_else(|| Error::invalid("part", "must be set"))
}

fn cut_short() -> Error {
    Error::invalid("end", "is missing; the import was cut short")
}

async fn restore(share: Share<Scope<Admin>>, mut parts: mpsc::Receiver<Part>) -> Result<Vec<pb::Count>> {
    let Share { home, proof: scope, route } = share;
    match route {
        Route::Local(local) => {
            let items = try_stream! {
                while let Part::Item(item) = parts.next().await.ok_or_else(cut_short)? {
                    if item.kind != AUDIT_RECORD {
                        yield Exported { kind: item.kind, json: item.json, data: item.data };
                    }
                }
            };
            Ok(counts(home, local.holdings.import(&scope, items.boxed()).await?))
        }
        Route::Remote(mut client) => {
            let start = Start { app: scope.app().into(), user: scope.user().into(), services: vec![wire(home)] };
            let request = |part| pb::ImportUserRequest { part: Some(part) };
            let requests = stream::iter([Part::Start(start)]).chain(parts).map(request);
            Ok(client.import_user(requests).await?.into_inner().counts)
        }
    }
}
