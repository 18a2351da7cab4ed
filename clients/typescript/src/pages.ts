/**
 * Every page of a listing.
 *
 * ```ts
 * for await (const page of pages(client.sessions.listSessions, { app, user })) console.log(page.sessions);
 * ```
 */
export async function* pages<Request extends { pageToken?: string }, Page extends { nextPageToken: string }>(
  list: (request: Request) => Promise<Page>,
  request: NoInfer<Request>,
): AsyncGenerator<Page, void> {
  let pageToken = request.pageToken;
  do {
    const page = await list({ ...request, pageToken });
    yield page;
    pageToken = page.nextPageToken;
  } while (pageToken);
}
