// Drives a service with E2B's own SDK, and checks each behaviour that mcp-sandbox's client relies on. The same
// script runs against the stand-in and against the real service, so where they differ, one of the two runs fails.
const assert = require('node:assert/strict')
const { randomUUID } = require('node:crypto')
const { Sandbox } = require('e2b')

async function until(condition) {
  while (!(await condition())) await new Promise((resolve) => setTimeout(resolve, 50))
}

async function check(box, other, metadata) {
  assert.equal(await box.isRunning(), true)

  let echoed = ''
  const cat = await box.commands.run('cat', { background: true, stdin: true, timeoutMs: 0, onStdout: (s) => { echoed += s } })
  await box.commands.sendStdin(cat.pid, 'one\n')
  await box.commands.sendStdin(cat.pid, 'two\n')
  await box.commands.closeStdin(cat.pid)
  assert.equal((await cat.wait()).exitCode, 0)
  assert.match(echoed, /one\ntwo\n$/)
  await assert.rejects(box.commands.sendStdin(cat.pid, 'late\n'), { name: /NotFoundError/ })

  await assert.rejects(box.commands.run('echo $A$B >&2; exit 3', { envs: { B: '2' } }), { exitCode: 3, stderr: '12\n' })
  await assert.rejects(box.commands.run('true', { cwd: '/no/such/folder' }), { name: 'InvalidArgumentError' })
  await assert.rejects(box.commands.run('command -v uvx'), { exitCode: 1 })

  const sleeper = await box.commands.run('exec sleep 600', { background: true, timeoutMs: 0 })
  assert.equal(await sleeper.kill(), true)
  await assert.rejects(sleeper.wait(), { exitCode: -1 })

  // What a process writes while nobody is attached is lost.
  const script = 'read a; head -c 1000000 /dev/zero | tr "\\0" x; echo; touch /tmp/said; read b; echo heard'
  const talker = await box.commands.run(script, { background: true, stdin: true, timeoutMs: 0 })
  await talker.disconnect()
  await box.commands.sendStdin(talker.pid, '\n')
  await box.commands.run('until test -e /tmp/said; do sleep 0.05; done')
  const again = await box.commands.connect(talker.pid)
  await box.commands.sendStdin(talker.pid, '\n')
  const heard = (await again.wait()).stdout
  assert.ok(heard.endsWith('heard\n') && heard.length < 1000000)

  await box.files.write('/home/user/a/b.txt', 'hello')
  await box.files.write('/home/user/raw.txt', 'raw', { useOctetStream: true })
  assert.equal(await box.files.read('/home/user/a/b.txt'), 'hello')
  assert.match((await box.commands.run('cat raw.txt; test ! -x raw.txt')).stdout, /raw$/)

  // A timeout beyond any plan is cut short without an error.
  await box.setTimeout(100 * 3600e3)
  const { endAt, startedAt } = await box.getInfo()
  await box.setTimeout(120e3)
  assert.ok(endAt - startedAt > 0.9 * 3600e3 && endAt - startedAt < 25 * 3600e3)

  await assert.rejects(box.updateNetwork({ allowOut: ['example.com'] }))
  await box.updateNetwork({ allowOut: ['example.com'], denyOut: ['0.0.0.0/0'] })

  const listed = []
  const pages = Sandbox.list({ query: { metadata }, limit: 1 })
  while (pages.hasNext) listed.push(...(await pages.nextItems()).map((item) => item.sandboxId))
  assert.deepEqual(listed.sort(), [box.sandboxId, other.sandboxId].sort())

  assert.equal(await Sandbox.kill(box.sandboxId), true)
  await until(async () => !(await box.isRunning()))
  assert.equal(await Sandbox.kill(box.sandboxId), false)
  await assert.rejects(Sandbox.create('base', { apiKey: 'e2b_' + '0'.repeat(40) }), { name: 'AuthenticationError' })
}

async function main() {
  const metadata = { app: 'mcp-sandbox-test', run: 'a ' + randomUUID() }
  const options = { timeoutMs: 120e3, metadata, envs: { A: '1' }, network: { allowPublicTraffic: false } }
  const boxes = []
  try {
    while (boxes.length < 2) boxes.push(await Sandbox.create('base', options))
    await check(...boxes, metadata)
  } finally {
    for (const box of boxes) await box.kill()
  }
  console.log('all as expected')
}

main()
