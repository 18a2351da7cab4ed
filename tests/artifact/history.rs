//! Artifacts on a rewind and a fork.

use std::{
    collections::{BTreeMap, HashMap},
    time::SystemTime,
};

use rand::RngExt;

use super::*;

fn delta(versions: &[(&str, i64)]) -> HashMap<String, i64> {
    versions.iter().map(|&(name, version)| (name.into(), version)).collect()
}

fn now() -> Point {
    Point { time: Some(SystemTime::now().into()), ..Point::default() }
}

impl Shelf {
    async fn restore(&self, point: &Point, request_id: &str) -> Result<HashMap<String, i64>, Status> {
        let (app, user, session) = self.place();
        let request = RestoreArtifactsRequest {
            app,
            user,
            session,
            point: Some(point.clone()),
            request_id: request_id.into(),
            rewind_time: None,
        };
        Ok(self.client.clone().restore_artifacts(request).await?.into_inner().artifact_delta)
    }

    async fn fork(&self, target: &str, point: Option<Point>) -> (i64, i64) {
        let (app, user, session) = self.place();
        let request = CopyArtifactsRequest { app, user, session, target_session: target.into(), point };
        let copied = self.client.clone().copy_artifacts(request).await.unwrap().into_inner();
        (copied.artifacts, copied.versions)
    }
}

#[tokio::test]
async fn a_late_restore_leaves_alone_what_was_saved_since_its_rewind() {
    let store = Store::start("artifact").await;
    let (shelf, mut points) = (Shelf::new(&store), Vec::new());
    for text in ["first", "second", "third"] {
        shelf.write("idle", text).await;
        shelf.write("busy", text).await;
        points.push(now());
    }
    let rewinds = [(&points[1], now().time), (&points[0], now().time)];
    shelf.write("busy", "since").await;
    for (version, (point, rewind_time)) in (3..).zip(rewinds) {
        let ((app, user, session), point) = (shelf.place(), Some(point.clone()));
        let request = RestoreArtifactsRequest { app, user, session, point, rewind_time, ..Default::default() };
        let restored = shelf.client.clone().restore_artifacts(request).await.unwrap().into_inner();
        assert_eq!(restored.artifact_delta, delta(&[("idle", version)]));
    }
}

#[tokio::test]
async fn a_restore_adds_old_content_and_tombstones_once() {
    let store = Store::start("artifact").await;
    let (shelf, old) = (Shelf::new(&store), noise(1, MEDIUM));
    shelf.put("changed", &old).await;
    for name in ["same", "unrecorded", "changed", "new", "unrecorded", "user:cv"] {
        shelf.write(name, "text").await;
    }
    let (before, after) = (delta(&[("changed", 0), ("same", 0)]), delta(&[("changed", 1), ("new", 0), ("user:cv", 0)]));
    let point = Point { before, after, time: None };
    for _ in 0..2 {
        assert_eq!(shelf.restore(&point, "r").await.unwrap(), delta(&[("changed", 2), ("new", 1)]));
    }
    refused(shelf.restore(&now(), "r").await, Code::AlreadyExists, "REQUEST_CONFLICT");
    not_found(shelf.get("new", None).await);
    assert_eq!((shelf.versions("new").await, shelf.versions("user:cv").await), (vec![0, 1], vec![0]));

    shelf.delete("changed", Some(0)).await;
    assert!(shelf.get("changed", None).await.unwrap() == old);
    assert_eq!(local_objects(&store).len(), 1);
}

#[tokio::test]
async fn a_fork_keeps_version_numbers_and_outlives_its_source() {
    let store = Store::start("artifact").await;
    let (shelf, data) = (Shelf::new(&store), noise(1, MEDIUM));
    shelf.write("a", "first").await;
    let uri = shelf.save(shelf.saving_data("a", &data)).await.unwrap().canonical_uri;
    shelf.save(shelf.saving("link", Content::Uri(uri))).await.unwrap();
    let point = now();
    shelf.write("a", "later").await;
    shelf.write("b", "later").await;

    assert_eq!(shelf.fork("t", Some(point.clone())).await, (2, 3));
    assert_eq!(shelf.fork("t", Some(point)).await, (0, 0));
    let fork = shelf.of("ada", "t");
    assert_eq!(fork.write("a", "forked").await, 2);
    assert_eq!(shelf.read("a", Some(2)).await.unwrap(), "later");
    assert_eq!(local_objects(&store).len(), 1);

    shelf.delete("a", None).await;
    assert!(fork.get("link", None).await.unwrap() == data);
    assert_eq!(fork.read("a", Some(0)).await.unwrap(), "first");
    fork.delete("a", None).await;
    until("the shared bytes are swept", || local_objects(&store).is_empty()).await;
}

#[tokio::test]
async fn random_histories_match_a_model_and_leave_nothing_behind() {
    let store = Store::start("artifact").await;
    let (root, mut rng) = (Shelf::new(&store), StdRng::seed_from_u64(7));
    // By session and name: each version's step and content. A tombstone has no content.
    type Versions = Vec<(usize, Option<Bytes>)>;
    let mut model: Vec<BTreeMap<&str, Versions>> = vec![BTreeMap::new()];
    let mut points = Vec::new();
    for step in 0..150 {
        points.push(now());
        let (session, name) = (rng.random_range(0..model.len()), ["a", "b", "c"][rng.random_range(0..3)]);
        let (shelf, past) = (root.of("ada", &session.to_string()), rng.random_range(step / 2..=step));
        match rng.random_range(0..10) {
            0 => {
                shelf.delete(name, None).await;
                model[session].remove(name);
            }
            1 => {
                shelf.restore(&points[past], "").await.unwrap();
                for versions in model[session].values_mut() {
                    let wanted = versions.iter().rfind(|(made, _)| *made < past).map(|(_, content)| content.clone());
                    let (made, latest) = versions.last().unwrap();
                    if *made >= past && (wanted.is_some() || latest.is_some()) {
                        versions.push((step, wanted.flatten()));
                    }
                }
            }
            2 if model.len() < 4 => {
                shelf.fork(&model.len().to_string(), Some(points[past].clone())).await;
                let mut copy = model[session].clone();
                copy.values_mut().for_each(|versions| versions.retain(|(made, _)| *made < past));
                copy.retain(|_, versions| !versions.is_empty());
                model.push(copy);
            }
            choice => {
                let content = noise(step as u64, if choice < 5 { MEDIUM } else { 10 });
                let versions = model[session].entry(name).or_default();
                assert_eq!(shelf.put(name, &content).await, versions.len() as i64, "step {step}");
                versions.push((step, Some(content)));
            }
        }
    }

    for (session, artifacts) in model.iter().enumerate() {
        let shelf = root.of("ada", &session.to_string());
        assert_eq!(shelf.names().await, Vec::from_iter(artifacts.keys().copied()));
        for (name, versions) in artifacts {
            for (number, (_, content)) in (0..).zip(versions) {
                assert!(
                    shelf.get(name, Some(number)).await.ok().as_deref() == content.as_deref(),
                    "{session} {name} {number}"
                );
            }
            assert_eq!(shelf.delete(name, None).await, versions.len() as i64);
        }
    }
    until_rows(&store, "blobs", 0).await;
    assert!(local_objects(&store).is_empty());
}
