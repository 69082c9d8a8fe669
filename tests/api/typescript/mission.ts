// Drives a mission through a client whose every type is generated from /openapi.json, as `api.d.ts`.
import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";

type Problem = components["schemas"]["Problem"];

function must<T>({ data, error }: { data?: T; error?: Problem }): T {
  if (data === undefined) throw new Error(error?.detail);
  return data;
}

export async function drive(baseUrl: string, token: string) {
  const api = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });

  const start = () =>
    api.POST("/v1/missions", {
      params: { header: { "Idempotency-Key": "order-7", "On-Behalf-Of": "ada" } },
      body: {
        goal: "Name the capital of Peru",
        rubric: "A city is named",
        budget: "1M",
        planner: "external",
        worker: "external",
        evaluator: "external",
        eval_interval_s: 0,
        metadata: { customer: "acme" },
      },
    });
  const { id } = must(await start());
  const params = { path: { mission_id: id } };

  async function work(kind: "plan" | "task" | "evaluation", result: components["schemas"]["Complete"]["result"]) {
    const [job] = must(await api.POST("/v1/jobs/claim", { body: { kinds: [kind], wait_s: 60 } })).jobs;
    const body = { lease: job.lease, result, usage: { input_tokens: 10 } };
    must(await api.POST("/v1/jobs/{job_id}/complete", { params: { path: { job_id: job.id } }, body }));
  }
  await work("plan", { tasks: [{ key: "answer" }] });
  await work("task", { summary: "Lima", metrics: { cities: 1 } });
  await work("evaluation", { verdict: "satisfied", criteria: [{ id: "c1", met: true, evidence: ["answer"] }] });

  const mission = must(await api.GET("/v1/missions/{mission_id}", { params }));
  const found = must(await api.GET("/v1/missions", { params: { query: { metadata: ["customer=acme"] } } }));
  const late = await api.POST("/v1/missions/{mission_id}/steer", { params, body: { text: "Too late" } });
  const cities: boolean | number | string | undefined = mission.tasks[0].result?.metrics.cities;
  const tokens: number = mission.tokens_used;

  // @ts-expect-error A mission needs a goal.
  const bad = await api.POST("/v1/missions", { body: { title: "No goal" } });
  return {
    status: mission.status,
    owner: mission.owner,
    tokens,
    cities,
    isFound: found.items.length === 1 && found.items[0].id === id && must(await start()).id === id,
    refusals: [late.error?.status, bad.error?.status, bad.error?.detail],
  };
}
