// Teaching one message.
import { post } from "./api.js";
import { check } from "./daemon.js";
import { teacher } from "./teacher.js";

/** Returns once the page knows any class that this has made. */
export async function teach(path, query, body) {
  const answer = await post(path, { ...query, by: await teacher() }, body);
  await check();
  return answer;
}
